"""The order in which a log is applied. Stored positions count in it, so it is part of the store's format."""

from collections.abc import Iterator

import numpy as np

from stream_recs.arrays import Array, numbered, run_heads
from stream_recs.events import Events

_COMMITS = 40  # for the end of a log; `auto` learns from the start of each
_HISTORY_PER_COMMIT, _USERS_PER_COMMIT = 20_000, 4000  # which keeps the call to Redis short


def time_order(times: Array) -> Array:
    """Equal times keep the file's order, or its reverse if the file runs newest first."""
    if len(times) and times[0] > times[-1] and (times[1:] <= times[:-1]).all():
        return np.arange(len(times))[::-1]
    return np.argsort(times, kind="stable")


class Order:
    """A log's history goes user by user, which writes each profile once. Its end goes by time, for `auto` to learn."""

    def __init__(self, events: Events, undated_time: int) -> None:
        self._users = events.user
        self.places = time_order(np.where(events.time, events.time, undated_time)).astype(np.uint32)
        self.history = max(len(events) - min(max(len(events) // 5, 10_000), 100_000), 0)
        history = self.places[: self.history]
        history[:] = history[np.argsort(numbered(events.user)[1][history], kind="stable")]

    def batches(self, start: int, shards: int) -> Iterator[tuple[int, int]]:
        """Ranges of `places` from `start` on, and at least one."""
        while True:
            end = start + max((len(self.places) - self.history) // _COMMITS, 200)
            if start < self.history:
                end = min(start + _HISTORY_PER_COMMIT * shards, self.history)
                too_many = np.flatnonzero(run_heads(self._users[self.places[start:end]]))[_USERS_PER_COMMIT * shards :]
                end = start + int(too_many[0]) if len(too_many) else end
            yield start, end
            if (start := end) >= len(self.places):
                return
