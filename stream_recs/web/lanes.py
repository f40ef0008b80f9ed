"""A lane runs blocking work on a thread of its own, in turn. Its queue is bounded in length and in time."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from stream_recs.errors import StoreError

WAIT_SECONDS = 5  # for a turn, or for paused writes to resume; then 503
MAX_WAITING = 1000
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Lane:
    def __init__(self, what: str, patience: float = WAIT_SECONDS) -> None:
        self._thread, self._waiting, self._patience = ThreadPoolExecutor(1, what), 0, patience
        self._refusal = f"too many {what} are waiting, or Redis is slow to answer"

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        if self._waiting >= MAX_WAITING:
            raise StoreError(self._refusal)
        deadline = time.monotonic() + self._patience

        def unless_late() -> T:
            if time.monotonic() > deadline:
                raise StoreError(self._refusal)
            return work(*arguments)

        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, unless_late)
        finally:
            self._waiting -= 1
