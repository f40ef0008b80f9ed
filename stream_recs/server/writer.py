"""Posted events are stored by a process of their own, so that no query waits for Python's lock meanwhile.

This file also runs as that process.
"""

import gc
import logging
from collections.abc import Sequence

from stream_recs.api.errors import StreamRecsError
from stream_recs.api.outcomes import Outcome
from stream_recs.api.settings import Settings
from stream_recs.client.recommender import Recommender
from stream_recs.server.child import Child, Line, work_for_server
from stream_recs.server.posts import Answer, answers, destination, failing
from stream_recs.store.guard import Guard

log = logging.getLogger("stream_recs.server")
_END_SECONDS = 3


class WriterProcess:
    """For one thread at a time. If the process dies or sticks, the next batch starts another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guard: Guard | None = None
        self._start()

    @property
    def pid(self) -> int:
        return self._child.pid

    def open(self, guard: Guard | None = None) -> None:
        """Returns once the process is ready, or raises what kept it from starting."""
        self._guard = guard
        self._child.ask((self._settings, guard))

    def store(self, bodies: Sequence[bytes]) -> list[Answer]:
        fate = Outcome.UNSENT
        try:
            if self._child.has_ended:
                self.close()
                self._start()
                self.open(self._guard)
            fate = Outcome.IN_DOUBT
            found: list[Answer] = self._child.ask(bodies)
            return found
        except (StreamRecsError, OSError) as error:
            self.close()
            return answers(bodies, failing(fate, str(error)))

    def close(self) -> None:
        self._child.close(_END_SECONDS)

    def _start(self) -> None:
        self._child = Child(__name__, "stores events")


def _serve(line: Line) -> None:
    settings, guard = line.receive()
    with Recommender.from_settings(settings) as recs:
        recs.guard = guard
        store = destination(recs)
        gc.freeze()
        line.send(None)
        while bodies := line.receive():
            try:
                found = answers(bodies, store)
            except Exception:
                log.exception("storing a batch failed")
                found = answers(bodies, failing(Outcome.IN_DOUBT, "storing failed: the server's log has the cause"))
            line.send(found)


if __name__ == "__main__":
    work_for_server(_serve)
