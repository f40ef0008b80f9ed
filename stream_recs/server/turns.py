"""The processes of one `serve` take turns to store small batches.

A commit costs much the same for one event as for fifty, and one visit's events reach several processes at once. Side by
side, they would make twice the commits, and refuse each other's.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

from stream_recs.api.settings import Settings
from stream_recs.monitoring.metrics import SHARED_FOLDER

_PATIENCE_SECONDS = 0.25
_PAUSE_SECONDS = 0.0005


def turn_for(settings: Settings) -> Callable[[], AbstractContextManager[object]]:
    """A lone process needs none, and nor does one that only passes events on to Kafka."""
    folder = os.environ.get(SHARED_FOLDER)
    return partial(_turn, folder) if folder and not settings.kafka else nullcontext


@contextmanager
def _turn(folder: str) -> Iterator[None]:
    """Holds a lock on the folder that they share. A turn only saves work, so none waits long for a stuck one."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and not _take(lock):
            time.sleep(_PAUSE_SECONDS)
        yield
    finally:
        os.close(lock)


def _take(lock: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
