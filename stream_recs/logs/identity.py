"""Recognising a log by the events in it, whatever its name, compression or separator."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b, sha256

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_recs.arrays import Array, numbered
from stream_recs.errors import LogError
from stream_recs.events import Events, times
from stream_recs.logs.reader import Log
from stream_recs.store.shard import Shard
from stream_recs.store.sources import DIGEST_LENGTH, FILE, HEAD_EVENTS, PUBLISHED, FilePosition, log_key

EVENTS_PER_STEP = 200_000


def recognise(log: Log, known: Mapping[str, FilePosition], *, as_new: bool) -> str:
    """The source that the log is, or has grown from, or else a name for a new one."""
    head = head_of(log.events)
    kin = {
        source: position
        for source, position in known.items()
        if 2 * len(set(head) & set(position.head)) >= min(len(set(head)), len(set(position.head)))
        or position.head[0] == head[0]
    }
    for source, position in sorted(kin.items(), key=lambda entry: -entry[1].end):
        if position.end <= len(log.events) and _digest(log.events[: position.end]) == position.digest:
            return source
    twins = [one for one in known.values() if one.first_row == log.first_row and _spans_meet(log, one)]
    if (other := next(iter([*kin.values(), *twins]), None)) and not as_new:
        if log.of_rejects:
            raise LogError(
                f"{log.path}: holds rows that have gone in already. Make further corrections in the newer rejects file "
                "that its replay wrote, or in a copy without those rows"
            )
        later = f", pass {since_flag(other.latest)} to take only what is newer" if other.latest else ""
        raise LogError(
            f"{log.path}: starts like {other.name}, which was replayed before, but then differs, is shorter or is read "
            "with another mapping, so its events would count twice. Put new or corrected rows in a file of their own"
            f"{later}, use another --namespace, or pass --as-new if it is really another log"
        )
    return f"{FILE}{head[0]}:{sum(position.head[0] == head[0] for position in kin.values())}"


def _spans_meet(log: Log, other: FilePosition) -> bool:
    """Ranges of one file that have no time in common are separate sources."""
    since, until = log.span
    return (since is None or since <= (other.latest or 0)) and (until is None or until > (other.earliest or 0))


def since_flag(latest: int) -> str:
    return f"--since {times.write_time(latest + 1)}"


def refuse_if_published(log: Log, shard: Shard) -> None:
    if shard.positions([PUBLISHED + head_of(log.events)[0]]) != [""]:
        raise LogError(
            f"{log.path}: starts like a file that was published, so its events would count twice. "
            "Publish it again to add its new rows, or pass --as-new if it is really another log"
        )


def for_publishing(events: Events) -> Events:
    """Gives a file's events ids that come out the same each time, even once rows are added, removed or corrected."""
    head = head_of(events)
    contents = [
        blake2b(row.data, digest_size=9, key=head[0].encode()).hexdigest()
        for at in range(0, len(events), EVENTS_PER_STEP)
        for row in fingerprints(events[at : at + EVENTS_PER_STEP])
    ]
    repeats: Counter[str] = Counter()  # identical rows are real repeats
    ids = []
    for own, content in zip(events.id, contents, strict=True):
        repeats[content] += 1
        ids.append(own or f"{content}.{repeats[content]}")
    key = np.full(len(events), log_key(head), object)
    return replace(events, id=np.array(ids, object), log_key=key, log_row=np.arange(len(events), dtype=float))


def extended(log: Log, before: FilePosition | None) -> FilePosition:
    """The position at the start of all that the log holds past `before`."""
    dated = log.events.time[log.events.time != 0]
    return FilePosition(
        name=log.path.name.encode(errors="replace").decode(),
        head=head_of(log.events),
        digest=_digest(log.events),
        first_row=log.first_row,
        rows=log.rows,
        start=before.end if before else 0,
        end=len(log.events),
        done=0,
        undated_time=before.undated_time if before else times.now(),
        earliest=int(dated.min()) if len(dated) else None,
        latest=int(dated.max()) if len(dated) else None,
    )


def head_of(events: Events) -> list[str]:
    return [
        blake2b(row.tobytes(), digest_size=DIGEST_LENGTH // 2).hexdigest() for row in fingerprints(events[:HEAD_EVENTS])
    ]


def _digest(events: Events) -> str:
    digest = sha256()
    for at in range(0, len(events), EVENTS_PER_STEP):
        digest.update(fingerprints(events[at : at + EVENTS_PER_STEP]).data)
    return digest.hexdigest()


def fingerprints(events: Events) -> Array:
    """A row of numbers for each event, equal for equal events."""
    texts = [_hashed(column) for column in (events.user, events.item, events.type, events.id)]
    amounts = (events.seconds, events.duration, events.quantity, events.value)
    numbers = [np.where(np.isnan(column), -1, column + 0.0).view(np.int64) for column in amounts]
    return np.stack([*texts, *numbers, events.time, events.gift], axis=1).astype("<i8", copy=False)


def _hashed(column: Array) -> Array:
    if len(column) > 1 and not column.strides[0]:
        return np.repeat(_hashed(column[:1]), len(column))
    texts, codes = numbered(column.tolist())
    digests = (xxh3_64_intdigest((text or "").encode()) for text in texts)
    return np.fromiter(digests, np.uint64, len(texts)).view(np.int64).take(codes)
