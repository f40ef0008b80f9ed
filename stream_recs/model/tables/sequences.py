"""What comes next. Row i, column j: how often users went on to j after i, and came from j before it.

A user's sequence is their window in the order of last touch, less the undated rows, which have no order. Each step
within reach adds 1/distance, in sixtieths.
"""

from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Counts, Indexes, Integers, ItemNumbers, Mask
from stream_recs.arrays.grouping import indexes_in_runs, offsets, run_heads
from stream_recs.model.ratings import Ratings
from stream_recs.model.tables.changes import Matched
from stream_recs.model.tables.sparse import Delta, Rows, pack

REACH = 6
WHOLE = 60  # the weight of a step to the very next item
_FIRST = -1
_OUTSIDE_WINDOW = -2


def sequence_change(matched: Matched) -> Delta:
    """The change to the sequence table when some users' ratings go from `old` to `new`.

    Only an entry whose predecessors within reach have changed takes its steps out and puts them in again.
    """
    before = _Sequence(matched.old)
    after = _Sequence(matched.new)
    gone, come = matched.differences(lambda ratings: (before if ratings is matched.old else after).previous)
    removed = before.steps(before.within_reach_of(gone), sign=-1)
    added = after.steps(after.within_reach_of(come), sign=1)
    item = np.concatenate([removed.item, added.item])
    count = np.concatenate([removed.predecessors, added.predecessors])
    earlier = np.concatenate([removed.earlier_item, added.earlier_item])
    weight = np.concatenate([removed.weight, added.weight])
    # For each entry, one term for its own row and one for the rows of its predecessors.
    one = np.ones(len(item), np.int64)
    ones = np.ones(len(item), np.uint64)
    left = Rows(
        offsets(np.concatenate([one, count])), np.concatenate([item, earlier]), np.concatenate([ones, pack(weight, 0)])
    )
    right = Rows(
        offsets(np.concatenate([count, one])), np.concatenate([earlier, item]), np.concatenate([pack(0, weight), ones])
    )
    return Delta(left, right)


class _Steps(NamedTuple):
    """The steps that lead to some entries. The first two columns are by entry, and the others by step."""

    item: ItemNumbers
    predecessors: Counts
    earlier_item: ItemNumbers
    weight: Integers


class _Sequence:
    """The entries in some users' windows, user by user, in the order of last touch."""

    def __init__(self, ratings: Ratings) -> None:
        order = ratings.in_time_order()
        self._item = ratings.item[order]
        self._order = order
        self._depth = np.minimum(indexes_in_runs(run_heads(ratings.owner[order])), REACH)
        self.previous = np.full(len(ratings), _OUTSIDE_WINDOW)  # by entry: the item before it
        self.previous[order] = np.where(self._depth, self._item.take(np.arange(len(order)) - 1), _FIRST)

    def within_reach_of(self, is_relinked: Mask) -> Indexes:
        """The positions whose predecessors within reach have changed, if the marked entries follow other items now."""
        relinked = is_relinked.take(self._order)
        indexes = np.arange(len(relinked))
        since_relinked = indexes - np.maximum.accumulate(np.where(relinked, indexes, -REACH))
        return np.flatnonzero((since_relinked <= np.minimum(self._depth, REACH - 1)) & (self._depth > 0))

    def steps(self, positions: Indexes, sign: int) -> _Steps:
        """The steps to the entries at these positions, from each of their predecessors within reach."""
        count = self._depth[positions]
        entry, skipped = np.nonzero(np.arange(REACH) < count[:, None])
        distance = skipped + 1
        earlier = self._item[positions[entry] - distance]
        return _Steps(self._item[positions], count, earlier, sign * (WHOLE // distance))
