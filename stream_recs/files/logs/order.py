"""The order in which a log is applied. Format 1's positions count in it, so `places` must stay as it is."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stream_recs.api.events import Events
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import numbered

_COMMITS = 40  # for the end of a log; `auto` learns from the start of each
_HISTORY_PER_COMMIT = 20_000


def time_order(times: Array) -> Array:
    """Equal times keep the file's order, or its reverse if the file runs newest first."""
    if len(times) and times[0] > times[-1] and (times[1:] <= times[:-1]).all():
        return np.arange(len(times))[::-1]
    return np.argsort(times, kind="stable")


class Order:
    """A log's history goes user by user, which writes each profile once. Its end goes by time, for `auto` to learn."""

    def __init__(self, events: Events, undated_time: int) -> None:
        self.indexes = time_order(np.where(events.time, events.time, undated_time)).astype(np.uint32)
        self.history = max(len(events) - min(max(len(events) // 5, 10_000), 100_000), 0)
        history = self.indexes[: self.history]
        history[:] = history[np.argsort(numbered(events.user)[1][history], kind="stable")]

    def batches(self, shards: int) -> Iterator[tuple[int, int]]:
        """Ranges of `places`."""
        size = len(self.indexes)
        starts = [*range(0, self.history, _HISTORY_PER_COMMIT * shards)]
        starts += range(self.history, size, max((size - self.history) // _COMMITS, 200))
        return pairwise([*starts, size])
