"""Clearing deleted data out of the folder, by having the server write its append-only files anew from memory.

A request for that is a file, so it outlasts any process that is killed.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import append_only, ask, info

_WANTED = "purge.wanted"
_STARTED = "purge.started"
_ERASERS = "erasers.lock"  # shared by the processes that are in the middle of an erasure
_TURN = "purge.lock"


def request(folder: Path) -> None:
    (folder / _WANTED).touch()
    directory = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


@contextmanager
def standing_request(folder: Path) -> Iterator[None]:
    """Requests a purge that is not counted as done until the block, or its process, has ended."""
    with (folder / _ERASERS).open("a") as erasers:
        fcntl.flock(erasers, fcntl.LOCK_SH)
        request(folder)
        yield


def is_due(folder: Path) -> bool:
    return (folder / _WANTED).exists() or (folder / _STARTED).exists()


def purge_if_due(folder: Path) -> None:
    """Returns when the old files are gone. If the server fails at it, the purge stays due."""
    if not is_due(folder):
        return
    with (folder / _TURN).open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not is_due(folder):
            return
        _take_request(folder)
        _await_rewrite(folder)  # one that is under way may have begun before the erasure
        # These include what a killed server left of its rewrites.
        old_files = {*folder.glob("temp-*"), *folder.glob(f"{append_only.DIRECTORY}/*")}
        old_files.discard(folder / append_only.MANIFEST)
        if rewrite(folder):
            for path in old_files - set(append_only.in_use(folder)):
                path.unlink(missing_ok=True)
            (folder / _STARTED).unlink()


def rewrite(folder: Path) -> bool:
    """Has the server replace its append-only files, waits for that, and says whether it did."""
    run = _run_id(folder)
    if not ask(folder, "BGREWRITEAOF").startswith("+"):
        return False
    # A server that was started again meanwhile would also say "ok".
    return _await_rewrite(folder).get("aof_last_bgrewrite_status") == "ok" and _run_id(folder) == run


def _take_request(folder: Path) -> None:
    (folder / _STARTED).touch()
    with (folder / _ERASERS).open("a") as erasers:
        try:
            fcntl.flock(erasers, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # an erasure is going on, and will need a purge after this one
        (folder / _WANTED).unlink(missing_ok=True)


def _await_rewrite(folder: Path) -> dict[str, str]:
    while True:
        figures = info(folder)
        if "1" not in (figures.get("aof_rewrite_in_progress"), figures.get("aof_rewrite_scheduled")):
            return figures
        time.sleep(0.02)


def _run_id(folder: Path) -> str | None:
    return info(folder).get("run_id")
