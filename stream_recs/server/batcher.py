"""Group commit: whatever arrives while one batch is being stored becomes the next."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from stream_recs.api.errors import StoreError
from stream_recs.api.outcomes import Outcome
from stream_recs.server import turns
from stream_recs.server.posts import Answer, Post
from stream_recs.server.requests import SMALL_BYTES
from stream_recs.server.threads import hand_over
from stream_recs.server.writer import failed

MAX_WAITING_BYTES = 128 << 20
_BATCH_BYTES = 1 << 20
_SMALL_BATCH_BYTES = 32 << 10
_FEW_CALLERS = 4
_MANY_CALLERS = 25
_BUSY_SECONDS = 0.1  # from one commit to the next, while lists are waiting
_SECONDS_PER_CALLER = 0.0003


class _Waiting(NamedTuple):
    post: Post
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(
        self, store: Callable[[Sequence[Post], bool], list[Answer]], lists_wait: Callable[[], bool] = bool
    ) -> None:
        """`store` is told whether the server is busy."""
        self._many_callers = 2 * _MANY_CALLERS if turns.are_taken() else _MANY_CALLERS
        self._lists_wait = lists_wait
        self._store = store
        self._waiting_bytes = 0
        self._waiting: SimpleQueue[_Waiting] = SimpleQueue()
        threading.Thread(target=self._drain, name="events", daemon=True).start()

    async def submit(self, post: Post) -> Answer:
        size = len(post.body)
        if self._waiting_bytes + size > MAX_WAITING_BYTES:
            if size > SMALL_BYTES:  # listing its events would hold up the event loop
                raise StoreError("too many events are waiting to be stored, and none of these was: send them all again")
            return failed([post], Outcome.UNSENT, "too many events are waiting to be stored")[0]
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.put(_Waiting(post, answer))
        self._waiting_bytes += size
        try:
            return await answer
        finally:
            self._waiting_bytes -= size

    def _drain(self) -> None:
        expected = 1
        last_start = -math.inf
        while True:
            lists_wait = self._lists_wait()
            first = self._waiting.get()
            is_small = len(first.post.body) < _SMALL_BATCH_BYTES
            pause = last_start + _BUSY_SECONDS * lists_wait - time.monotonic()
            if is_small and pause > 0:  # each commit costs every reader of the store some time
                time.sleep(pause)
                expected = 1
            found: Sequence[Answer | Exception]
            batch = self._batch_from(first, expected)
            last_start = time.monotonic()
            try:
                found = self._store([waiting.post for waiting in batch], lists_wait or len(batch) > _FEW_CALLERS)
            except Exception as error:
                found = [error] * len(batch)
            expected = len(batch) + self._waiting.qsize()
            hand_over([waiting.answer for waiting in batch], found)

    def _batch_from(self, first: _Waiting, expected: int) -> list[_Waiting]:
        """Takes what is waiting. If only a few callers are `expected`, it waits a moment for them.

        Those who were just answered mostly call again at once, and a commit costs the same for one as for ten.
        Many callers are better taken in turns, one part being read while the other is stored. Where several
        processes take turns, each has such a part already.
        """
        batch = [first]
        size = len(first.post.body)
        deadline = time.monotonic() + _SECONDS_PER_CALLER * expected
        with suppress(Empty):
            while size < _BATCH_BYTES:
                linger = len(batch) < expected < self._many_callers and size < _SMALL_BATCH_BYTES
                batch.append(self._waiting.get(linger, max(deadline - time.monotonic(), 0)))
                size += len(batch[-1].post.body)
        return batch
