"""Posted events are stored by a process of their own, so that no query waits for Python's lock meanwhile.

This file also runs as that process. It ends when its line to the server closes, however the server ends.
"""

import gc
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from stream_recs.errors import StoreError, StreamRecsError
from stream_recs.monitoring.logs import start_logging
from stream_recs.outcomes import Outcome
from stream_recs.recommender import Recommender
from stream_recs.settings import Settings
from stream_recs.web.posts import Answer, answers, destination, failing

log = logging.getLogger("stream_recs.server")
_STUCK_SECONDS = 120  # far more than the largest batch takes
_END_SECONDS = 5
_GONE = (EOFError, OSError, pickle.UnpicklingError)


class _Line:
    def __init__(self, end: socket.socket) -> None:
        self._end, self._received = end, end.makefile("rb")

    def send(self, value: object) -> None:
        self._end.sendall(pickle.dumps(value))

    def receive(self) -> Any:
        return pickle.load(self._received)

    def close(self) -> None:
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_RDWR)  # which wakes a thread that is waiting for a reply
        self._received.close()
        self._end.close()


class WriterProcess:
    """For one thread at a time. If the process dies or sticks, the next batch starts another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def open(self) -> None:
        """Returns once the process is ready, or raises what kept it from starting."""
        if error := self._ask(self._settings):
            raise error

    def store(self, bodies: Sequence[bytes]) -> list[Answer]:
        fate = Outcome.UNSENT
        try:
            if self._process.poll() is not None:
                self.close()
                self._start()
                self.open()
            fate = Outcome.IN_DOUBT
            found: list[Answer] = self._ask(bodies)
            return found
        except (StreamRecsError, OSError) as error:
            self.close()
            return answers(bodies, failing(fate, str(error)))

    def close(self) -> None:
        self._line.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_END_SECONDS)
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        ours.settimeout(_STUCK_SECONDS)
        with theirs:
            self._line = _Line(ours)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the server, which first answers the requests in hand
            )

    def _ask(self, question: object) -> Any:
        try:
            self._line.send(question)
            return self._line.receive()
        except _GONE as error:
            raise StoreError("the process that stores events ended, or did not answer") from error


def _serve(line: _Line) -> None:
    with Recommender.from_settings(line.receive()) as recs:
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
    signal.signal(signal.SIGTERM, lambda *_: None)  # a service manager sends it to all of the server's processes
    start_logging()
    server = _Line(socket.socket(fileno=sys.stdin.fileno()))
    with suppress(*_GONE):
        try:
            _serve(server)
        except StreamRecsError as error:
            server.send(error)
