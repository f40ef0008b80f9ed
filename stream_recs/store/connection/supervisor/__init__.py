"""The supervisor, a small process beside the embedded server, and the ways to reach both through their folder.

The supervisor imports this package by itself, to start fast, so it has only standard and relative imports.
"""

import fcntl
import socket
from pathlib import Path

SOCKET = "redis.sock"
USERS = "users.lock"
SERVER = "server.lock"
SUPERVISOR = "supervisor.lock"
_REPLY_SECONDS = 2


def is_held(path: Path) -> bool:
    """Whether a process holds this lock file exclusively."""
    try:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def connect(folder: Path) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    try:
        server.settimeout(_REPLY_SECONDS)
        server.connect(str(folder / SOCKET))
    except OSError:
        server.close()
        raise
    return server


def exchange(server: socket.socket, command: str) -> str:
    """The server's short reply on an open connection, or "" if there is none."""
    try:
        server.sendall(command.encode() + b"\r\n")
        return server.recv(1 << 16).decode()
    except OSError:
        return ""


def ask(folder: Path, command: str) -> str:
    """The short reply of the folder's server, or "" if there is none."""
    try:
        with connect(folder) as server:
            return exchange(server, command)
    except OSError:
        return ""


def info(folder: Path) -> dict[str, str]:
    """The server's figures on itself, its memory and its files. Empty if it does not answer."""
    lines = ask(folder, "INFO server memory persistence").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)
