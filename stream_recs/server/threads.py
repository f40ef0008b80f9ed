"""A lane runs blocking work on a thread of its own, in turn. Its queue is bounded in length and in time."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar, TypeVarTuple

from stream_recs.api.errors import StoreError

WAIT_SECONDS = 5  # for a turn, or for paused writes to resume; then 503
MAX_WAITING = 1000
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class WorkerThread:
    """The standard executor would add about 50 µs to each call."""

    def __init__(self, what: str, patience: float = WAIT_SECONDS) -> None:
        self._patience = patience
        self._refusal = f"too many {what} are waiting, or Redis is slow to answer"
        self._queue: SimpleQueue[tuple[Callable[[], object], float, asyncio.Future[Any]]] = SimpleQueue()
        threading.Thread(target=self._work, name=what, daemon=True).start()

    def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> asyncio.Future[T]:
        if self._queue.qsize() >= MAX_WAITING:
            raise StoreError(self._refusal)
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._queue.put((partial(work, *arguments), time.monotonic() + self._patience, future))
        return future

    def _work(self) -> None:
        while True:
            work, deadline, future = self._queue.get()
            if future.cancelled():
                continue
            try:
                result = work() if time.monotonic() < deadline else StoreError(self._refusal)
            except Exception as error:
                result = error
            hand_over([future], [result])


def hand_over(futures: Sequence[asyncio.Future[Any]], results: Sequence[object]) -> None:
    """From another thread to the event loop. An exception among the results is raised there."""

    def resolve() -> None:
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    with suppress(RuntimeError):  # a second Ctrl-C has closed the loop
        futures[0].get_loop().call_soon_threadsafe(resolve)
