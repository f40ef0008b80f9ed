"""Files that were replayed into format 1. It had no ledger, and knew a file by a digest of the events in it."""

from collections.abc import Mapping
from hashlib import sha256

import numpy as np

from stream_recs.api import times
from stream_recs.api.errors import LogError
from stream_recs.api.events import Events
from stream_recs.arrays import Digests, Mask
from stream_recs.arrays.digests import digests_of
from stream_recs.files.logs.order import Order
from stream_recs.files.logs.reader import Log
from stream_recs.store.namespace import Namespace
from stream_recs.store.sources import FilePosition, files_of_format_1

_EVENTS_PER_STEP = 200_000


def applied_by_format_1(log: Log, namespace: Namespace) -> tuple[Mask, FilePosition | None]:
    """Marks the log's events that format 1 applied, and gives the position of the file that it is or has grown from."""
    applied = np.zeros(len(log.events), bool)
    files = [files_of_format_1(shard) for shard in namespace.shards]
    by_size = sorted((entry for own in files for entry in own.items()), key=lambda entry: -entry[1].end)
    for source, furthest in by_size:
        if _starts_with(log.events, furthest):
            shard_of = namespace.shard_indexes(log.events.user)
            for index, own in enumerate(files):
                applied |= (shard_of == index) & _applied(log.events, own.get(source))
            return applied, furthest
    return applied, None


def refuse_another_mapping(log: Log, files: Mapping[str, FilePosition]) -> None:
    """Refuses a log that is none of these files, but starts with the same row as one and covers its times."""
    since, until = log.span
    for other in files.values():
        spans_meet = (since is None or since <= (other.latest or 0)) and (
            until is None or until > (other.earliest or 0)
        )
        if other.first_row == log.first_row and spans_meet:
            later = (
                f"--since {times.write_time(other.latest + 1)} to take only what is newer, or " if other.latest else ""
            )
            raise LogError(
                f"{log.path}: starts like {other.name}, which version 0.1 replayed, but then differs or is read with "
                f"another mapping, so its events could count twice. Pass {later}--as-new if it is really another log"
            )


def _starts_with(events: Events, position: FilePosition) -> bool:
    if position.end > len(events):
        return False
    dated = events.time[: position.end][events.time[: position.end] != 0]
    if (int(dated.max()) if len(dated) else None) != position.latest:
        return False
    digest = sha256()
    for at in range(0, position.end, _EVENTS_PER_STEP):
        digest.update(_fingerprints(events[at : min(at + _EVENTS_PER_STEP, position.end)]).data)
    return digest.hexdigest() == position.digest


def _applied(events: Events, position: FilePosition | None) -> Mask:
    applied = np.zeros(len(events), bool)
    if position:
        applied[: position.end] = True
        if position.start + position.done < position.end:
            order = Order(events[position.start : position.end], position.undated_time)
            applied[position.start + order.indexes[position.done :]] = False
    return applied


def _fingerprints(events: Events) -> Digests:
    ids = [given or "" for given in events.id.tolist()]
    texts = [digests_of(column) for column in (events.user, events.item, events.type, ids)]
    amounts = (events.seconds, events.duration, events.quantity, events.value)
    numbers = [np.where(np.isnan(column), -1, column + 0.0).view(np.int64) for column in amounts]
    return np.stack([*texts, *numbers, events.time, events.gift], axis=1).astype("<i8", copy=False)
