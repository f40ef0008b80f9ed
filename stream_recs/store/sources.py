"""What the store remembers of log files, in its hash of sources."""

import msgspec

from stream_recs.api import times
from stream_recs.api.events import LogFile
from stream_recs.store.shard import Shard

# Sources with these names are in the first shard alone. The last is from format 1.
OF_THE_FIRST_SHARD = ("log:", "published:")
REPORTED = "log:reported:"  # then the digest of a file's first row
_FIRST_EVENT = "log:first-event:"  # then the digest of a file's first row
_UNDATED = "log:undated:"  # then a digest of a file's undated rows, or of the first of them
UPGRADED = "log:upgraded"  # the time up to which version 0.1 wrote to the store


class FilePosition(msgspec.Struct, frozen=True):
    """How far format 1 applied a log: its first `start` events, and `done` of those up to `end` in their `Order`."""

    name: str  # what the file was called, for messages
    digest: str  # of its first `end` events
    first_row: str  # a digest of its first row, before any mapping
    rows: int  # the rows, good or bad, that those came from
    start: int
    end: int
    done: int
    undated_time: int
    earliest: int | None  # of its dated events
    latest: int | None


def files_of_format_1(shard: Shard) -> dict[str, FilePosition]:
    return {source: msgspec.json.decode(stored, type=FilePosition) for source, stored in shard.sources("file:").items()}


def undated_time(home: Shard, file: LogFile, proposed: int, *, dry_run: bool = False) -> int:
    """The time at which a file's undated rows sort: that of a file with the same rows or first rows, or `proposed`."""
    if not file.heads:
        return proposed
    names = [_UNDATED + digest for digest in (file.content, *reversed(file.heads))]
    known_times = [time for time in home.positions(names) if time]
    time = known_times[0] if known_times else str(proposed)
    if not dry_run:
        (time,) = home.first_positions(names[:1], time)
        home.first_positions(names[1:2], time)
    return int(time)


def is_read_otherwise(home: Shard, file: LogFile, *, dry_run: bool = False) -> bool:
    """Whether the file's first row was applied before as another event, and so under another mapping."""
    if not file.first_event:
        return False
    names = [_FIRST_EVENT + file.first_row, _FIRST_EVENT + file.first_row + file.first_event]
    first, accepted = home.positions(names)
    is_otherwise = bool(first) and not accepted
    if not dry_run and not accepted and (file.as_new or not is_otherwise):
        home.first_positions(names, "1")
    return is_otherwise


def upgraded_at(home: Shard) -> int:
    """0 for a store that never had format 1."""
    (stored,) = home.positions([UPGRADED])
    if stored:
        return int(stored)
    return times.now() if home.state().format == 1 else 0
