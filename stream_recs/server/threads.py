"""Worker threads, which keep blocking calls off the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from stream_recs.api.errors import StoreError

WAIT_SECONDS = 5  # for a turn, or for paused writes to resume; then 503
MAX_WAITING = 1000
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class _Job(NamedTuple):
    work: Callable[[], object]
    deadline: float  # for the work to start, by `time.monotonic`
    future: asyncio.Future[Any]


class WorkerThread:
    """Runs calls in turn, and refuses a call if too many are waiting or it has waited for `patience` seconds.

    It is a daemon thread, so a call that is stuck cannot keep the server from ending. A `ThreadPoolExecutor` would.
    """

    def __init__(self, what: str, patience: float = WAIT_SECONDS) -> None:
        self._patience = patience
        self._refusal = f"too many {what} are waiting, or Redis is slow to answer"
        self._queue: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=self._work, name=what, daemon=True).start()

    def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> asyncio.Future[T]:
        if self._queue.qsize() >= MAX_WAITING:
            raise StoreError(self._refusal)
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._queue.put(_Job(partial(work, *arguments), time.monotonic() + self._patience, future))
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
    """Resolves futures from another thread. A result that is an exception is raised in whoever awaits it."""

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
