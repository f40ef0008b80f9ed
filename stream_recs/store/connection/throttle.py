"""Runs an action at a bounded rate, and loses no request for it."""

import threading
from collections.abc import Callable


class Throttle:
    """The first request runs at once. Those that follow within the pause share one run at its end."""

    def __init__(self, action: Callable[[], bool], pause_seconds: float) -> None:
        """An action that returns False is tried again after the pause."""
        self._action = action
        self._pause_seconds = pause_seconds
        self._lock = threading.Lock()
        self._pause: threading.Timer | None = None
        self._wanted = False

    def request(self) -> None:
        with self._lock:
            self._wanted = True
            if not self._pause:
                self._run()

    def close(self) -> None:
        """Runs the action now, if a request is waiting."""
        with self._lock:
            if self._pause:
                self._pause.cancel()
            if self._wanted:
                self._wanted = False
                self._action()

    def _run(self) -> None:
        self._wanted = not self._action()
        self._pause = threading.Timer(self._pause_seconds, self._end_pause)
        self._pause.daemon = True
        self._pause.start()

    def _end_pause(self) -> None:
        with self._lock:
            self._pause = None
            if self._wanted:
                self._run()
