"""Group commit: whatever arrives while one batch is being stored becomes the next."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from stream_recs.ingest import EVENTS_PER_COMMIT
from stream_recs.outcomes import Outcomes
from stream_recs.replies import PartialReceipt, Receipt

MAX_WAITING_EVENTS = 500_000
_FEW, _SMALL_BATCH = 4, 200
_SECONDS_PER_CALLER, _LONGEST_LINGER = 0.0002, 0.01


class Batcher:
    def __init__(self, store: Callable[[Sequence[object], bool], Outcomes]) -> None:
        """`store` is told whether the batch is from a crowd of callers."""
        self._store = store
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: deque[tuple[list[object], asyncio.Future[Receipt]]] = deque()
        self._waiting_events = 0
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, records: list[object]) -> Receipt:
        if self._waiting_events + len(records) > MAX_WAITING_EVENTS:
            error = "too many events are waiting to be stored; send the events in `retry` again"
            return PartialReceipt(0, 0, 0, [], error, list(range(len(records))))
        receipt = asyncio.get_running_loop().create_future()
        self._waiting.append((records, receipt))
        self._waiting_events += len(records)
        self._draining = self._draining or asyncio.create_task(self._drain())
        result: Receipt = await asyncio.shield(receipt)
        return result

    async def _drain(self) -> None:
        while self._waiting:
            batch: list[object] = []
            callers = []
            while self._waiting and (not batch or len(batch) + len(self._waiting[0][0]) <= EVENTS_PER_COMMIT):
                records, receipt = self._waiting.popleft()
                callers.append((receipt, len(batch), len(batch) + len(records)))
                batch += records
            self._waiting_events -= len(batch)
            try:
                outcomes = await asyncio.get_running_loop().run_in_executor(
                    self._thread, self._store, batch, len(callers) > _FEW
                )
            except Exception as error:
                for receipt, _, _ in callers:
                    receipt.set_exception(error)
            else:
                for receipt, start, end in callers:
                    receipt.set_result(outcomes.receipt(start, end))
                await self._linger(len(callers) + len(self._waiting))
        self._draining = None

    async def _linger(self, expected: int) -> None:
        """Those who were just answered mostly call again at once, and a commit costs the same for few as for many."""
        deadline = time.monotonic() + min(expected * _SECONDS_PER_CALLER, _LONGEST_LINGER)
        while (
            expected > _FEW
            and len(self._waiting) < expected
            and self._waiting_events < _SMALL_BATCH
            and time.monotonic() < deadline
        ):
            await asyncio.sleep(0.001)
