"""Group commit: whatever arrives while one batch is being stored becomes the next."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from stream_recs.outcomes import Outcome
from stream_recs.web.lanes import Lane, resolve
from stream_recs.web.posts import Answer, answers, failing

MAX_WAITING_BYTES = 128 << 20
_BATCH_BYTES = 1 << 20
Store = Callable[[Sequence[bytes]], list[Answer]]


class Batcher:
    def __init__(self, store: Store) -> None:
        self._store, self._lane = store, Lane("events")
        self._waiting: deque[tuple[bytes, asyncio.Future[Answer]]] = deque()
        self._waiting_bytes = 0
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, body: bytes) -> Answer:
        if self._waiting_bytes + len(body) > MAX_WAITING_BYTES:
            return answers([body], failing(Outcome.UNSENT, "too many events are waiting to be stored"))[0]
        self._waiting.append((body, answer := asyncio.get_running_loop().create_future()))
        self._waiting_bytes += len(body)
        self._draining = self._draining or asyncio.create_task(self._drain())
        found: Answer = await answer
        return found

    async def _drain(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft()]
            size = len(batch[0][0])
            while self._waiting and size + len(self._waiting[0][0]) <= _BATCH_BYTES:
                size += len(self._waiting[0][0])
                batch.append(self._waiting.popleft())
            self._waiting_bytes -= size
            bodies, callers = zip(*batch, strict=True)
            found: Sequence[Answer | Exception]
            try:
                found = await self._lane.run(self._store, bodies)
            except Exception as error:
                found = [error] * len(bodies)
            for caller, answer in zip(callers, found, strict=True):
                resolve(caller, answer)
        self._draining = None
