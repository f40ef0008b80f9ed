"""A log's events as rows of a file: each knows its file, and how many like it the file holds before it."""

import secrets
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from stream_recs.api import times
from stream_recs.api.errors import LogError
from stream_recs.api.events import Events, LogFile
from stream_recs.api.events.precision import LATE, precision_of
from stream_recs.arrays import Digests
from stream_recs.arrays.digests import digests_of, mixed
from stream_recs.arrays.grouping import run_heads
from stream_recs.files.logs.order import time_order
from stream_recs.files.logs.reader import Log
from stream_recs.model.ledger import hundredths

_HEAD_ROWS = 16


def file_of(log: Log, *, as_new: bool) -> LogFile:
    """The digests and traits by which the store recognises a log that it has seen before."""
    events = log.events
    is_undated = log.events.time == 0
    undated = events if is_undated.all() else events[is_undated]
    whole_rows = whole_row_digests(undated)
    heads = [xxh3_64_hexdigest(whole_rows[: 1 + last].data) for last in range(min(len(undated), _HEAD_ROWS))]
    if log.of_rejects:  # its rows change as they are corrected, and none of them went in with its log
        heads = [xxh3_64_hexdigest(ascii((log.path.name, len(events) + len(log.bad_rows))).encode())]
    starts_with_an_event = len(events) and log.lines[0] == log.first_line and not log.of_rejects
    return LogFile(
        run=secrets.token_hex(8),
        precision=int(precision_of(events.time)),
        partly_dated=0 < len(undated) < len(events),
        as_new=as_new or log.of_rejects,
        content=xxh3_64_hexdigest(np.sort(whole_rows).data),
        heads=tuple(heads),
        first_row=log.first_row,
        first_event=xxh3_64_hexdigest(_digests(events[:1]).data) if starts_with_an_event else "",
        respelled=log.respelled,
    )


def ordinals(events: Events) -> NDArray[np.int32]:
    """1 for an event, 2 for a second one like it, and so on in the order of time. The same id does not count twice."""
    digests = _digests(events)
    counts = np.ones(len(events), np.int32)
    in_order = np.sort(digests)
    repeated = np.isin(digests, in_order[~run_heads(in_order)])
    if not repeated.any():
        return np.broadcast_to(counts[:1].copy(), len(events))
    indexes = time_order(np.where(events.time, events.time, times.now()))
    indexes = indexes[repeated[indexes]]
    indexes = indexes[np.argsort(digests[indexes], kind="stable")]

    ids = events.id[indexes].tolist()
    is_another = np.array([given is None for given in ids])
    with_ids = mixed(digests[indexes], digests_of([given or "" for given in ids]))
    is_another[np.unique(with_ids, return_index=True)[1]] = True
    so_far = is_another.cumsum()
    heads = run_heads(digests[indexes])
    counts[indexes] = so_far - np.maximum.accumulate(so_far * heads) + 1
    return counts


def whole_row_digests(events: Events) -> Digests:
    """A digest of each event that also covers its id and amounts."""
    amounts = (events.seconds, events.duration, events.quantity)
    numbers = (np.where(np.isnan(column), -1, column + 0.0).view(np.int64) for column in amounts)
    ids = digests_of([given or "" for given in events.id.tolist()]) if events.id.astype(bool).any() else 0
    return mixed(_digests(events), ids, events.gift, *numbers)


def refusal(log: Log, file: LogFile, causes: Mapping[int, str]) -> LogError:
    """The error for a log with events that cannot be told from stored ones. `causes` is by their indexes."""
    first = min(causes)
    indexes = list(causes)
    way_out = "--as-new if they are other events"
    if log.events.time[indexes].all():
        since = times.write_time(int(log.events.time[indexes].max() + LATE[file.precision]))
        way_out = f"--since {since} to take only what is later, or {way_out}"
    return LogError(
        f"{log.path}: {len(causes):,} of its rows could count twice. Line {log.lines[first]:,}: {causes[first]}. "
        f"Nothing of the file was stored. Pass {way_out}"
    )


def _digests(events: Events) -> Digests:
    """A digest of each event, equal for those that the ledger takes to be alike but for their ids."""
    return mixed(
        digests_of(events.user), digests_of(events.item), digests_of(events.type), hundredths(events), events.time
    )
