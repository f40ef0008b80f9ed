"""The server's append-only files, and a record of how long they are known to have been.

Redis cannot tell a file that was cut from one whose last write was torn by a crash. The record can: it counts only
bytes that were safely on disk, so a torn write lies beyond it and a cut falls short of it.
"""

import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import connect, exchange

DIRECTORY = "appendonlydir"
MANIFEST = f"{DIRECTORY}/appendonly.aof.manifest"
RECORD = "acknowledged"
_RECORD_BYTES = 60  # always the same, so that it can be overwritten on a full disk
_CHECKED_BYTES = 4096


class Length(NamedTuple):
    """How far the files reach. A rewrite replaces them with shorter ones."""

    rewrites: int
    size: int
    checksum: int  # of the last bytes, which shows a file that was cut and has grown again


def has_store(folder: Path) -> bool:
    """Whether the folder holds a store, even one that is damaged or that Redis 6 wrote."""
    return any((folder / name).exists() for name in (DIRECTORY, RECORD, "appendonly.aof"))


def in_use(folder: Path) -> list[Path]:
    """The files that the server would load."""
    return [folder / DIRECTORY / entry["file"] for entry in _manifest(folder)]


def is_cut(folder: Path) -> bool:
    """Whether the files lack something that they have held."""
    recorded = _recorded(folder)
    if recorded is None:
        return False
    found = _measured(folder, up_to=recorded.size)
    return found.rewrites <= recorded.rewrites and found != recorded


def record_length(folder: Path) -> bool:
    """Brings the record up to date if the server answers. False if the files have been cut under it."""
    with suppress(OSError), connect(folder) as server:
        if not exchange(server, "PING").startswith("+PONG"):  # while loading, it may yet drop a torn write
            return True
        length = _measured(folder)
        if length == _recorded(folder):
            return True
        if is_cut(folder):
            return not is_cut(folder)  # a second look, since a rewrite may have replaced the files during the first
        # The server syncs a write before it does anything else, so a reply means that what we measured is on disk.
        if length.size and exchange(server, "PING").startswith("+PONG"):
            _write_record(folder, length)
    return True


def _manifest(folder: Path) -> list[dict[str, str]]:
    """An entry for the base file and for each file of later writes."""
    lines = map(str.split, (folder / MANIFEST).read_text().splitlines())
    entries = [dict(zip(words[::2], words[1::2], strict=False)) for words in lines]
    return [entry for entry in entries if entry.get("type") in ("b", "i")]


def _measured(folder: Path, up_to: int = sys.maxsize) -> Length:
    """The length of the files laid end to end, or of their first bytes. All zeros if one is missing."""
    size = 0
    checksum = 0
    try:
        entries = _manifest(folder)
        for entry in entries:
            with (folder / DIRECTORY / entry["file"]).open("rb", buffering=0) as file:
                end = min(file.seek(0, os.SEEK_END), up_to - size)
                start = file.seek(max(end - _CHECKED_BYTES, 0))
                checksum = zlib.crc32(file.read(end - start), checksum)
                size += end
        return Length(max(int(entry["seq"]) for entry in entries if entry["type"] == "b"), size, checksum)
    except (FileNotFoundError, KeyError, ValueError):
        return Length(0, 0, 0)


def _recorded(folder: Path) -> Length | None:
    try:
        rewrites, size, checksum = map(int, (folder / RECORD).read_bytes().split())
    except (FileNotFoundError, ValueError):
        return None
    return Length(rewrites, size, checksum)


def _write_record(folder: Path, length: Length) -> None:
    (folder / RECORD).touch()
    with (folder / RECORD).open("r+b") as record:
        record.write(f"{length.rewrites} {length.size} {length.checksum}".ljust(_RECORD_BYTES).encode())
