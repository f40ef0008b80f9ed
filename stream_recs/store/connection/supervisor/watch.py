"""The supervisor's work: it tends the server's files, and stops the server after its last user, even a killed one."""

import fcntl
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from . import SERVER, SUPERVISOR, USERS, append_only, ask, connect, exchange, info, is_held, purging

_ROUND_SECONDS = 0.5
_SECONDS_BETWEEN_PURGES = 20
_STOP_SECONDS = 120
_SPARE_LOG_BYTES = 64 << 20


class Tether:
    """Ties a process to a folder and its server, so that it can stop the server even if the folder is deleted."""

    def __init__(self, folder: Path, users_lock: IO[str]) -> None:
        self._folder = folder
        self._lock_path = os.fspath(folder / USERS)
        self._lock_identity = os.fstat(users_lock.fileno())
        self._server: socket.socket | None = None

    def folder_is_gone(self) -> bool:
        """Whether the folder was deleted or moved, even if another has been made at its path."""
        try:
            return not os.path.samestat(self._lock_identity, os.stat(self._lock_path))  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return True

    def reconnect(self) -> None:
        with suppress(OSError):
            server = connect(self._folder)
            self.close()
            self._server = server

    def stop_server(self) -> None:
        if not self.folder_is_gone():
            _put_to_rest(self._folder)
        elif self._server:
            exchange(self._server, "SHUTDOWN NOSAVE FORCE")

    def close(self) -> None:
        if self._server:
            self._server.close()


def _put_to_rest(folder: Path) -> None:
    with suppress(OSError):  # the server must stop all the same
        _check_files(folder)
        purging.purge_if_due(folder)
        # Redis compacts its log only when that doubles within one run, which a series of short commands never does.
        figures = info(folder)
        if int(figures.get("aof_current_size", 0)) > 3 * int(figures.get("used_memory", 0)) + _SPARE_LOG_BYTES:
            purging.rewrite(folder)
        append_only.record_length(folder)
    deadline = time.monotonic() + _STOP_SECONDS
    while is_held(folder / SERVER) and time.monotonic() < deadline:
        ask(folder, "SHUTDOWN")
        time.sleep(0.002)


def _check_files(folder: Path) -> None:
    """Has files that were cut under the running server written anew, from the data that it has in memory."""
    if not append_only.record_length(folder):
        purging.request(folder)


def _tend(folder: Path, tether: Tether) -> None:
    next_purge = 0.0
    while not tether.folder_is_gone():
        tether.reconnect()
        with suppress(OSError):
            _check_files(folder)
            if time.monotonic() >= next_purge and purging.is_due(folder) and info(folder).get("loading") == "0":
                next_purge = time.monotonic() + _SECONDS_BETWEEN_PURGES
                purging.purge_if_due(folder)
        time.sleep(_ROUND_SECONDS)


def main() -> None:
    """The supervisor's process. Its working directory is the data folder."""
    folder = Path()
    with (folder / USERS).open() as users:
        tether = Tether(folder, users)
        threading.Thread(target=_tend, args=(folder, tether), daemon=True).start()
        fcntl.flock(users, fcntl.LOCK_EX)
        tether.stop_server()
        # The next user must find no supervisor here, and so start its own.
        (folder / SUPERVISOR).unlink(missing_ok=True)
