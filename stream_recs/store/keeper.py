"""Stops the embedded server after its last user, even one that was killed.

This file also runs as a program, in the data folder, so it imports only the standard library.
"""

import fcntl
import socket
import time
from pathlib import Path

SOCKET, USERS, SERVER, KEEPER = "redis.sock", "users.lock", "server.lock", "keeper.lock"
_STOP_SECONDS = 120
_SPARE_LOG_BYTES = 64 << 20


def is_held(path: Path) -> bool:
    try:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def ask(path: Path, command: str) -> str:
    """The server's short reply, or "" if there is none."""
    try:
        with socket.socket(socket.AF_UNIX) as server:
            server.settimeout(2)
            server.connect(str(path))
            server.sendall(command.encode() + b"\r\n")
            return server.recv(1 << 16).decode()
    except OSError:
        return ""


def stop_server(folder: Path) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    # Redis compacts its log only when that doubles within one run, which a series of short commands never does.
    info = _info(folder)
    if int(info.get("aof_current_size", 0)) > 3 * int(info.get("used_memory", 0)) + _SPARE_LOG_BYTES:
        ask(folder / SOCKET, "BGREWRITEAOF")
        while _info(folder).get("aof_rewrite_in_progress") == "1" and time.monotonic() < deadline:
            time.sleep(0.02)
    while is_held(folder / SERVER) and time.monotonic() < deadline:
        ask(folder / SOCKET, "SHUTDOWN")
        time.sleep(0.002)


def _info(folder: Path) -> dict[str, str]:
    lines = ask(folder / SOCKET, "INFO memory persistence").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


if __name__ == "__main__":
    with Path(USERS).open() as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        stop_server(Path())
        # The next user must find no keeper here, and so start its own.
        Path(KEEPER).unlink(missing_ok=True)
