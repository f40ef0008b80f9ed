"""Group commit: whatever arrives while one batch is being stored becomes the next."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stream_recs.api.errors import StoreError
from stream_recs.api.outcomes import Outcome
from stream_recs.server.posts import Answer, Post
from stream_recs.server.requests import SMALL_BYTES
from stream_recs.server.threads import hand_over
from stream_recs.server.writer import failed

MAX_WAITING_BYTES = 128 << 20
_BATCH_BYTES = 1 << 20
_SMALL_POST_BYTES = 32 << 10
_FEW_CALLERS = 4
_MANY_CALLERS = 25
_BUSY_SECONDS = 0.1  # from one commit to the next, while lists are waiting
_SECONDS_PER_CALLER = 0.0003


class _Waiting(NamedTuple):
    post: Post
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(
        self, store: Callable[[Sequence[Post], bool], list[Answer]], lists_wait: Callable[[], bool], takes_turns: bool
    ) -> None:
        """`store` is told whether the server is busy."""
        self._many_callers = 2 * _MANY_CALLERS if takes_turns else _MANY_CALLERS
        self._lists_wait = lists_wait
        self._store = store
        self._waiting_bytes = 0
        self._waiting: deque[_Waiting] = deque()
        self._arrival = threading.Condition()
        self._awaited = math.inf  # the thread is woken once this many posts are waiting
        threading.Thread(target=self._drain, name="events", daemon=True).start()

    async def submit(self, post: Post) -> Answer:
        size = len(post.body)
        if self._waiting_bytes + size > MAX_WAITING_BYTES:
            if size > SMALL_BYTES:  # listing its events would hold up the event loop
                raise StoreError("too many events are waiting to be stored, and none of these was: send them all again")
            return failed([post], Outcome.UNSENT, "too many events are waiting to be stored")[0]
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(post, answer))
        self._waiting_bytes += size
        if len(self._waiting) >= self._awaited:
            with self._arrival:
                self._arrival.notify()
        try:
            return await answer
        finally:
            self._waiting_bytes -= size

    def _drain(self) -> None:
        callers = 1
        last_start = -math.inf
        while True:
            lists_wait = self._lists_wait()
            self._await_posts(1)
            if len(self._waiting[0].post.body) < _SMALL_POST_BYTES:
                self._linger(callers, last_start + _BUSY_SECONDS * lists_wait - time.monotonic())
            batch = self._next_batch()
            last_start = time.monotonic()
            found: Sequence[Answer | Exception]
            try:
                found = self._store([waiting.post for waiting in batch], lists_wait or len(batch) > _FEW_CALLERS)
            except Exception as error:
                found = [error] * len(batch)
            callers = len(batch) + len(self._waiting)
            hand_over([waiting.answer for waiting in batch], found)

    def _linger(self, callers: int, pause: float) -> None:
        """Waits for more posts, since a commit costs the same for one as for ten, and costs every reader some time.

        Callers who were just answered mostly call again at once. Many are better taken in turns, one part being read
        while the other is stored. Where several processes take turns, each has such a part already.
        """
        if pause > 0:
            time.sleep(pause)
        elif callers < self._many_callers:
            self._await_posts(callers, _SECONDS_PER_CALLER * callers)

    def _await_posts(self, count: int, seconds: float | None = None) -> None:
        with self._arrival:
            self._awaited = count
            self._arrival.wait_for(lambda: len(self._waiting) >= count, seconds)
            self._awaited = math.inf

    def _next_batch(self) -> list[_Waiting]:
        batch = []
        size = 0
        while self._waiting and size < _BATCH_BYTES:
            batch.append(self._waiting.popleft())
            size += len(batch[-1].post.body)
        return batch
