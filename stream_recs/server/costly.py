"""Costly calls are answered by a process of their own. A thread would not do: parsing or encoding a large JSON text
holds Python's lock from start to end.

This file also runs as that process.
"""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from stream_recs.api.errors import StoreError, StreamRecsError
from stream_recs.api.settings import Settings
from stream_recs.client.recommender import Recommender
from stream_recs.read.reader import Reader
from stream_recs.server.child import Channel, Child, work_for_server
from stream_recs.server.threads import WorkerThread

log = logging.getLogger("stream_recs.server")
Job = Callable[[Settings, Reader], Any]  # it is pickled, and so is its result
_WAIT_SECONDS = 30
_MAX_WAITING_BYTES = 128 << 20


class CostlyProcess:
    """Runs jobs in turn. The first job starts the process, and the next starts another if it dies or sticks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = WorkerThread("costly calls", _WAIT_SECONDS)
        self._child: Child | None = None
        self._waiting_bytes = 0

    async def run(self, job: Job) -> Any:
        return await self._thread.run(self._ask, job)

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
        if self._child:
            self._child.close(0)

    def _ask(self, job: Job) -> Any:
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
        while True:
            channel.send(_result_of(channel.receive(), recs.settings, reader))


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
