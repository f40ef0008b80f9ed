"""The processes of one `serve` take turns to store small batches.

A commit costs much the same for one event as for fifty, and one visit's events reach several processes at once. Side by
side, they would make twice the commits, and refuse each other's.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stream_recs.monitoring import SHARED_FOLDER

_PATIENCE_SECONDS = 0.25
_PAUSE_SECONDS = 0.0005


def are_taken() -> bool:
    """A lone process needs none."""
    return SHARED_FOLDER in os.environ


@contextmanager
def turn() -> Iterator[None]:
    """Holds a lock on the folder that they share. A turn only saves work, so none waits long for a stuck one."""
    if not are_taken():
        yield
        return
    lock = os.open(os.environ[SHARED_FOLDER], os.O_RDONLY)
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
