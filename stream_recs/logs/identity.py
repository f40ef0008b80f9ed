"""Recognising a log by the events in it, whatever its name, compression or separator."""

from collections.abc import Mapping
from hashlib import blake2b, sha256

import msgspec
import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.errors import LogError
from stream_recs.events import Events, times
from stream_recs.logs.reader import Log

PREFIX = "file:"
_HEAD_EVENTS = 16
_EVENTS_PER_STEP = 200_000


class FilePosition(msgspec.Struct, frozen=True):
    """How far a log has been applied: its first `start` events, and `done` of those up to `end` in time order."""

    name: str  # what the file was called, for messages
    head: list[str]  # a digest of each of its first events
    digest: str  # of its first `end` events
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
        if source.startswith(PREFIX)
    }


def recognise(log: Log, known: Mapping[str, FilePosition], *, as_new: bool) -> str:
    """The source that the log is, or has grown from, or else a name for a new one."""
    head = _head(log.events)
    kin = {
        source: position
        for source, position in known.items()
        if 2 * len(set(head) & set(position.head)) >= min(len(set(head)), len(set(position.head)))
        or position.head[0] == head[0]
    }
    for source, position in sorted(kin.items(), key=lambda entry: -entry[1].end):
        if position.end <= len(log.events) and _digest(log.events[: position.end]) == position.digest:
            return source
    if kin and not as_new:
        raise LogError(
            f"{log.path}: starts like {next(iter(kin.values())).name}, which was replayed before, but then differs or "
            "is shorter, so its events would count twice. Put the new or corrected rows in a file of their own, "
            "or pass --as-new if it is really another log"
        )
    return f"{PREFIX}{head[0]}:{sum(position.head[0] == head[0] for position in kin.values())}"


def extended(log: Log, before: FilePosition | None) -> FilePosition:
    """The position at the start of all that the log holds past `before`."""
    dated = log.events.time[log.events.time != 0]
    return FilePosition(
        name=log.path.name.encode(errors="replace").decode(),
        head=_head(log.events),
        digest=_digest(log.events),
        rows=log.rows,
        start=before.end if before else 0,
        end=len(log.events),
        done=0,
        undated_time=before.undated_time if before else times.now(),
        earliest=int(dated.min()) if len(dated) else None,
        latest=int(dated.max()) if len(dated) else None,
    )


def _head(events: Events) -> list[str]:
    return [blake2b(row.tobytes(), digest_size=8).hexdigest() for row in fingerprints(events[:_HEAD_EVENTS])]


def _digest(events: Events) -> str:
    digest = sha256()
    for at in range(0, len(events), _EVENTS_PER_STEP):
        digest.update(fingerprints(events[at : at + _EVENTS_PER_STEP]).data)
    return digest.hexdigest()


def fingerprints(events: Events) -> Array:
    """A row of numbers for each event, equal for equal events."""
    texts = [_hashed(column) for column in (events.user, events.item, events.type, events.id)]
    amounts = (events.seconds, events.duration, events.quantity, events.value)
    numbers = [np.where(np.isnan(column), -1, column + 0.0).view(np.int64) for column in amounts]
    return np.stack([*texts, *numbers, events.time, events.gift], axis=1).astype("<i8", copy=False)


def _hashed(column: Array) -> Array:
    distinct, codes = numbered(column.tolist())
    digests = b"".join([blake2b((text or "").encode(), digest_size=8).digest() for text in distinct])
    hashed: Array = np.frombuffer(digests, "<i8")[codes]
    return hashed
