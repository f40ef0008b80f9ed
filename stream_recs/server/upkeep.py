"""Keeps a server's caches fit between queries. Each step waits its turn among them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import islice

from stream_recs.api.errors import StoreError
from stream_recs.arrays import kernels
from stream_recs.read.reader import Reader
from stream_recs.read.readiness import catch_up, renewal
from stream_recs.server.compiling import compile_aside
from stream_recs.server.costly import RENEWAL_SECONDS, CostlyProcess
from stream_recs.server.threads import WorkerThread

log = logging.getLogger("stream_recs.server")
_FOLLOWING_SECONDS = 0.2
_STEPS_IN_A_CROWD = 4


class Upkeep:
    def __init__(self, reader: Reader, thread: WorkerThread, costly: CostlyProcess) -> None:
        """`reader` is used only on `thread`."""
        self.has_callers = False  # a server that only takes events renews nothing
        self._reader = reader
        self._thread = thread
        self._costly = costly

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [_every(_FOLLOWING_SECONDS, self._follow), _every(RENEWAL_SECONDS, self._renew)]
        tasks = list(map(asyncio.create_task, chores))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    async def _follow(self) -> None:
        """A reader that lets a whole compaction pass loses its rows, and the next lists would have to read them all."""
        if kernels.are_compiled():
            await self._thread.run(catch_up, self._reader)

    async def _renew(self) -> None:
        await self._costly.close_if_idle()
        if not self.has_callers:
            return
        if self._reader.is_worth_compiling and not kernels.are_compiled():
            await compile_aside()
        steps = renewal(self._reader)
        while await self._thread.run(self._take_steps, steps):
            pass

    def _take_steps(self, steps: Iterator[bool]) -> bool:
        """False once they have run out. Among many queries one step at a time would not finish in time."""
        return any(list(islice(steps, _STEPS_IN_A_CROWD if self._thread.is_crowded else 1)))


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except StoreError:  # queries report it
            await asyncio.sleep(RENEWAL_SECONDS)
        except Exception:
            log.exception("renewing the caches failed")
            await asyncio.sleep(RENEWAL_SECONDS)
