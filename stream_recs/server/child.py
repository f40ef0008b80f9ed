"""A process that works for the server, so that its work never holds the server's interpreter lock.

It ends when its socket to the server closes, however the server ends.
"""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from stream_recs.api.errors import StoreError, StreamRecsError
from stream_recs.monitoring.json_logging import start_logging

_STUCK_SECONDS = 120  # far more than the largest batch or query takes
_GONE = (EOFError, OSError, pickle.UnpicklingError)


class Channel:
    """One end of a socket pair, which carries Python values."""

    def __init__(self, end: socket.socket) -> None:
        self._end = end
        self._received = end.makefile("rb")

    def send(self, value: object) -> None:
        self._end.sendall(pickle.dumps(value))

    def receive(self) -> Any:
        return pickle.load(self._received)

    def has_news(self, patience: float) -> bool:
        """Whether a value comes, or the other end closes, within this many seconds."""
        return bool(select.select([self._end], [], [], patience)[0])

    def close(self) -> None:
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_RDWR)  # which wakes a thread that is waiting for a reply
        self._received.close()
        self._end.close()


class Child:
    """Runs a module that calls `work_for_server`. For one thread at a time."""

    def __init__(self, module: str, job: str) -> None:
        """`job` completes "the process that ..." in errors."""
        self._job = job
        ours, theirs = socket.socketpair()
        ours.settimeout(_STUCK_SECONDS)
        self._channel = Channel(ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the server, which first answers the requests in hand
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def ask(self, question: object) -> Any:
        """Sends a value and returns the reply. A reply that is an exception is raised."""
        try:
            self._channel.send(question)
            reply = self._channel.receive()
        except _GONE as error:
            self.close(0)
            raise StoreError(f"the process that {self._job} ended, or did not answer") from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self, patience: float) -> None:
        """Gives the process this many seconds to end by itself, and then kills it."""
        self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self._process.kill()
        self._process.wait()


def work_for_server(serve: Callable[[Channel], None]) -> None:
    """The main program of a child."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # a service manager sends it to all of the server's processes
    start_logging()
    server = Channel(socket.socket(fileno=sys.stdin.fileno()))
    with suppress(*_GONE):
        try:
            serve(server)
        except StreamRecsError as error:
            server.send(error)
