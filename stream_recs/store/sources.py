"""What the store remembers of log files, in its hash of sources."""

from collections.abc import Mapping

import msgspec

FILE = "file:"  # then the digest of the first event, and a number among the files that start with it
PUBLISHED = "published:"  # then the same digest; it holds the time of the file's undated rows
SAMPLE = "sample:"  # then a file's source; it holds a sample of the file's rows
HEAD_EVENTS = 16
DIGEST_LENGTH = 16


class FilePosition(msgspec.Struct, frozen=True):
    """How far a log has been applied: its first `start` events, and `done` of those up to `end` in time order."""

    name: str  # what the file was called, for messages
    head: list[str]  # a digest of each of its first events
    digest: str  # of its first `end` events
    first_row: str  # a digest of its first row, before any mapping
    rows: int  # the rows, good or bad, that those came from
    start: int
    end: int
    done: int
    undated_time: int
    earliest: int | None  # of its dated events
    latest: int | None


def files_among(sources: Mapping[str, str]) -> dict[str, FilePosition]:
    return {
        source: msgspec.json.decode(position, type=FilePosition)
        for source, position in sources.items()
        if source.startswith(FILE)
    }


def log_key(head: list[str]) -> str:
    """Names a file in its published rows. It is the start of the key of any file that this one grows into."""
    return head[0] + (head[-1] if len(head) == HEAD_EVENTS else "")
