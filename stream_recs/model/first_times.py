"""When items were first met. Two users' times are kept for each, so that one wrong clock does not set an item's age."""

import numpy as np

from stream_recs.arrays import Counts, Digests, Floats, ItemNumbers, Records, Times
from stream_recs.arrays.grouping import run_heads

NEVER = np.iinfo(np.int64).max
FEW_USERS = 3  # from this many on, an item's age goes by its second user
# Times are in microseconds. `user` is a digest of the first one's id, and `second` is any other user's earliest time.
FIRST_TIMES = np.dtype([("first", "<i8"), ("user", "<i8"), ("second", "<i8")])


def never(size: int) -> Records:
    """The `FIRST_TIMES` of this many items that have had no event."""
    return np.full(size, np.array((NEVER, 0, NEVER), FIRST_TIMES))


def earliest(item: ItemNumbers, time: Times, user: Digests) -> tuple[ItemNumbers, Records]:
    """The distinct items of some events, and the `FIRST_TIMES` of each among those events."""
    order = np.lexsort((time, item))
    item = item[order]
    time = time[order]
    user = user[order]
    heads = run_heads(item)
    found = never(int(heads.sum()))
    found["first"] = time[heads]
    found["user"] = user[heads]
    by_others = user != user[heads][heads.cumsum() - 1]
    found["second"] = np.minimum.reduceat(np.where(by_others, time, NEVER), np.flatnonzero(heads))
    return item[heads], found


def combined(one: Records, other: Records) -> Records:
    """The `FIRST_TIMES` of two sets of events together, item by item."""
    both = np.where(one["first"] <= other["first"], one, other)
    runner_up = np.where(one["user"] == other["user"], NEVER, np.maximum(one["first"], other["first"]))
    both["second"] = np.minimum(np.minimum(one["second"], other["second"]), runner_up)
    return both


def first_met(times: Records, users: Counts | Floats) -> Times:
    """The time that each item's age goes by, given its number of users; `NEVER` for one that has had no event."""
    return np.where((users >= FEW_USERS) & (times["second"] != NEVER), times["second"], times["first"])
