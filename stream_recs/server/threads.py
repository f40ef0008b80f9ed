"""Worker threads, which keep blocking calls off the event loop."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from queue import SimpleQueue
from types import GeneratorType
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from stream_recs.api.errors import StoreError

WAIT_SECONDS = 5  # for a turn, or for paused writes to resume; then 503
MAX_WAITING = 1000
_JOBS_AT_ONCE = 32
_JOBS_IN_STEP = 16
_CROWD = 3
_CROWDED_SECONDS = 0.1
Together = Callable[[Collection[str]], AbstractContextManager[object]]
Steps = Generator[None, None, object]
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class _Job(NamedTuple):
    work: Callable[[], object]
    deadline: float  # for the work to start, by `time.monotonic`
    future: asyncio.Future[Any]
    user: str | None


class WorkerThread:
    """Runs calls in turn, and refuses a call if too many are waiting or it has waited for `patience` seconds.

    A call that gives a generator is run to its end, in step with others that are waiting.
    It is a daemon thread, so a call that is stuck cannot keep the server from ending. A `ThreadPoolExecutor` would.
    """

    def __init__(self, what: str, patience: float = WAIT_SECONDS, together: Together | None = None) -> None:
        """Calls for several users that wait at once run within `together(users)`. Without it, each runs alone."""
        self._patience = patience
        self._together = together
        self._refusal = f"too many {what} are waiting, or Redis is slow to answer"
        self._queue: SimpleQueue[_Job] = SimpleQueue()
        self._crowded_at = -math.inf
        threading.Thread(target=self._work, name=what, daemon=True).start()

    @property
    def is_crowded(self) -> bool:
        """Whether several calls have just had to wait at once."""
        return time.monotonic() - self._crowded_at < _CROWDED_SECONDS

    def run(
        self, work: Callable[[*Arguments], T], *arguments: *Arguments, user: str | None = None
    ) -> asyncio.Future[T]:
        if self._queue.qsize() >= MAX_WAITING:
            raise StoreError(self._refusal)
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._queue.put(_Job(partial(work, *arguments), time.monotonic() + self._patience, future, user))
        return future

    def _work(self) -> None:
        while True:
            jobs = [self._queue.get()]
            while self._together and len(jobs) < _JOBS_AT_ONCE and not self._queue.empty():
                jobs.append(self._queue.get())
            if len(jobs) >= _CROWD:
                self._crowded_at = time.monotonic()
            users = {job.user for job in jobs if job.user and time.monotonic() < job.deadline}
            with self._together(users) if self._together and len(users) > 1 else nullcontext():
                self._run_all(jobs)

    def _run_all(self, jobs: list[_Job]) -> None:
        """Hands the results over in bunches, or the two threads would keep taking Python's lock in turn."""
        for start in range(0, len(jobs), _JOBS_IN_STEP):
            done = finished({job.future: self._steps_of(job) for job in jobs[start : start + _JOBS_IN_STEP]})
            hand_over(list(done), list(done.values()))

    def _steps_of(self, job: _Job) -> Steps:
        if job.future.cancelled() or time.monotonic() > job.deadline:
            raise StoreError(self._refusal)
        result = job.work()
        return (yield from result) if isinstance(result, GeneratorType) else result


def finished(running: dict[T, Steps]) -> dict[T, object]:
    """Takes a step of each in turn, and gives what each returns or raises in the end."""
    results: dict[T, object] = {}
    while running:
        for key, steps in list(running.items()):
            try:
                next(steps)
            except Exception as end:
                results[key] = end.value if isinstance(end, StopIteration) else end
                del running[key]
    return results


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
