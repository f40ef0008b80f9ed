"""The order in which a log is applied. Format 1's positions count in it, so `Order.indexes` must stay as it is."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stream_recs.api.events import Events
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import numbered

_COMMITS = 40  # for the end of a log; `auto` learns from the start of each
_HISTORY_PER_COMMIT = 20_000
_MIN_END_PER_COMMIT = 200
_MIN_END_EVENTS = 10_000
_MAX_END_EVENTS = 100_000
_MAX_UNDATED_END_EVENTS = 40_000


def time_order(times: Array) -> Array:
    """The indexes that sort the times. Equal ones keep the file's order, reversed if it runs newest first."""
    if len(times) and times[0] > times[-1] and (times[1:] <= times[:-1]).all():
        return np.arange(len(times))[::-1]
    return np.argsort(times, kind="stable")


class Order:
    """A log's history goes user by user, which writes each profile once. Its end goes by time, for `auto` to learn."""

    def __init__(self, events: Events, undated_time: int) -> None:
        times = np.where(events.time, events.time, undated_time)
        self.indexes = time_order(times).astype(np.uint32)
        end_events = min(max(len(events) // 5, _MIN_END_EVENTS), _MAX_END_EVENTS)
        self.history = max(len(events) - end_events, 0)  # how many events come before the end
        _, owners = numbered(events.user)
        history = self.indexes[: self.history]
        by_user = np.argsort(owners[history], kind="stable")
        self.indexes[: self.history] = history[by_user]
        if not events.time.any():  # there is no course of time to learn from, so a shorter end does
            self.history = max(self.history, len(events) - _MAX_UNDATED_END_EVENTS)

    def batches(self, shards: int) -> Iterator[tuple[int, int]]:
        """Where each batch starts and ends in `indexes`."""
        size = len(self.indexes)
        end_per_commit = max((size - self.history) // _COMMITS, _MIN_END_PER_COMMIT)
        starts = list(range(0, self.history, _HISTORY_PER_COMMIT * shards))
        starts += range(self.history, size, end_per_commit)
        return pairwise([*starts, size])
