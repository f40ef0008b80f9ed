"""Group commit: whatever arrives while one batch is being stored becomes the next."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from stream_recs.api.errors import StoreError
from stream_recs.api.outcomes import Outcome
from stream_recs.server.posts import Answer, answers, failing
from stream_recs.server.requests import SMALL_BYTES
from stream_recs.server.threads import hand_over

MAX_WAITING_BYTES = 128 << 20
_BATCH_BYTES = 1 << 20
_SMALL_BATCH_BYTES = 32 << 10
_CROWD = 25
_SECONDS_PER_CALLER = 0.0003
Posted = tuple[bytes, asyncio.Future[Answer]]


class Batcher:
    def __init__(self, store: Callable[[Sequence[bytes]], list[Answer]]) -> None:
        self._store = store
        self._waiting_bytes = 0
        self._waiting: SimpleQueue[Posted] = SimpleQueue()
        threading.Thread(target=self._drain, name="events", daemon=True).start()

    async def submit(self, body: bytes) -> Answer:
        if self._waiting_bytes + len(body) > MAX_WAITING_BYTES:
            if len(body) > SMALL_BYTES:  # listing its events would hold up the event loop
                raise StoreError("too many events are waiting to be stored, and none of these was: send them all again")
            return answers([body], failing(Outcome.UNSENT, "too many events are waiting to be stored"))[0]
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.put((body, answer))
        self._waiting_bytes += len(body)
        try:
            return await answer
        finally:
            self._waiting_bytes -= len(body)

    def _drain(self) -> None:
        expected = 1
        while True:
            bodies, callers = zip(*self._batch(expected), strict=True)
            found: Sequence[Answer | Exception]
            try:
                found = self._store(bodies)
            except Exception as error:
                found = [error] * len(bodies)
            expected = len(callers) + self._waiting.qsize()
            hand_over(callers, found)

    def _batch(self, expected: int) -> list[Posted]:
        """Those who were just answered mostly call again at once. A few are worth waiting for, since a commit costs
        the same for one as for ten. A crowd is better taken in turns, one part being read while the other is stored.
        """
        batch = [self._waiting.get()]
        size = len(batch[0][0])
        deadline = time.monotonic() + _SECONDS_PER_CALLER * expected
        with suppress(Empty):
            while size < _BATCH_BYTES:
                linger = len(batch) < expected < _CROWD and size < _SMALL_BATCH_BYTES
                batch.append(self._waiting.get(linger, max(deadline - time.monotonic(), 0)))
                size += len(batch[-1][0])
        return batch
