"""Costly calls are answered by a process of their own. A thread would not do: parsing or encoding a large JSON text
holds Python's lock from start to end.

This file also runs as that process.
"""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stream_recs.api.errors import StoreError, StreamRecsError
from stream_recs.api.settings import Settings
from stream_recs.client.recommender import Recommender
from stream_recs.read.reader import Reader
from stream_recs.read.readiness import renewal_of_similarities
from stream_recs.server.child import Channel, Child, work_for_server
from stream_recs.server.threads import WorkerThread

log = logging.getLogger("stream_recs.server")
Job = Callable[[Settings, Reader], Any]  # it is pickled, and so is its result
RENEWAL_SECONDS = 5  # between looks at the caches
_WAIT_SECONDS = 30
_IDLE_SECONDS = 600
_MAX_WAITING_BYTES = 128 << 20


class CostlyProcess:
    """Runs jobs in turn. A job starts the process if it is not running, as after it has died, stuck or been idle."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = WorkerThread("costly calls", _WAIT_SECONDS)
        self._child: Child | None = None
        self._waiting_bytes = 0
        self._last_used = time.monotonic()

    async def run(self, job: Job) -> Any:
        return await self._thread.run(self._ask, job)

    def warm_up(self) -> None:
        """Before any job: starts the process, and has it work out the similarities that the first lists would need."""
        with suppress(StoreError):
            self._ask(_warm_up)

    async def close_if_idle(self) -> None:
        """Frees the process's memory, on a site that makes no costly calls."""
        if self._child and time.monotonic() - self._last_used > _IDLE_SECONDS:
            await self._thread.run(self.close)

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Counts a request's bytes among those that wait for this process, or refuses it if they are too many."""
        if self._waiting_bytes + size > _MAX_WAITING_BYTES:
            raise StoreError("too many large requests are waiting: send this one again")
        self._waiting_bytes += size
        try:
            yield
        finally:
            self._waiting_bytes -= size

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close(0)

    def _ask(self, job: Job) -> Any:
        self._last_used = time.monotonic()
        if not self._child or self._child.has_ended:
            self.close()
            self._child = Child(__name__, "answers costly calls")
            self._child.ask(self._settings)
        return self._child.ask(job)


def _serve(channel: Channel) -> None:
    with Recommender.from_settings(channel.receive()) as recs:
        reader = recs.reader()
        gc.freeze()
        channel.send(None)
        renewal: Iterator[bool] = iter(())
        due = 0.0
        while True:
            if channel.has_news(max(due - time.monotonic(), 0)):
                channel.send(_result_of(channel.receive(), recs.settings, reader))
            elif not next(renewal, False):
                renewal = renewal_of_similarities(reader)
                due = time.monotonic() + RENEWAL_SECONDS


def _warm_up(_: Settings, reader: Reader) -> None:
    list(renewal_of_similarities(reader, even_if_unused=True))
    gc.freeze()


def _result_of(job: Job, settings: Settings, reader: Reader) -> object:
    try:
        return job(settings, reader)
    except StreamRecsError as error:
        return error
    except Exception:
        log.exception("a costly call failed")
        return StoreError("the call failed: the server's log has the cause")


if __name__ == "__main__":
    work_for_server(_serve)
