"""Posted events are stored by a process of their own, so that no query waits for Python's lock meanwhile.

This file also runs as that process. It ends with its input, however the server does.
"""

import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from stream_recs.errors import StreamRecsError
from stream_recs.monitoring.logs import start_logging
from stream_recs.outcomes import Outcome
from stream_recs.recommender import Recommender
from stream_recs.settings import Settings
from stream_recs.web.posts import Answer, answers, destination, failing

log = logging.getLogger("stream_recs.server")
_GONE = (EOFError, BrokenPipeError, pickle.UnpicklingError)


class WriterProcess:
    """For one thread at a time. If the process dies, the next batch starts another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the server, which first answers the requests in hand
        )

    def open(self) -> None:
        """Returns once the process is ready, or raises what kept it from starting."""
        self._ask(self._settings)

    def store(self, bodies: Sequence[bytes]) -> list[Answer]:
        try:
            if self._process.poll() is not None:
                self.close()
                self._start()
                self.open()
            found: list[Answer] = self._ask(bodies)
            return found
        except _GONE:
            self.close()
            log.error("The process that stores events ended with status %d", self._process.returncode)
            return answers(bodies, failing(Outcome.IN_DOUBT, "the process that stores events ended"))

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            pass

    def _ask(self, question: object) -> Any:
        assert self._process.stdin and self._process.stdout
        _send(question, self._process.stdin)
        if isinstance(reply := pickle.load(self._process.stdout), StreamRecsError):
            self.close()
            raise reply
        return reply


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _run(questions: IO[bytes], replies: IO[bytes]) -> None:
    try:
        with Recommender.from_settings(pickle.load(questions)) as recs:
            store = destination(recs)
            gc.freeze()
            _send(None, replies)
            while True:
                _send(answers(pickle.load(questions), store), replies)
    except StreamRecsError as error:
        _send(error, replies)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to all of the server's processes
    start_logging()
    with suppress(*_GONE), os.fdopen(sys.stdout.fileno(), "wb") as output:
        _run(sys.stdin.buffer, output)
