"""What comes next. Row i, column j: how often users went on to j after i, and came from j before it.

A user's sequence is their window in the order of last touch. Each step within reach adds 1/distance, in sixtieths.
"""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.arrays.grouping import indexes_in_runs, offsets, run_heads
from stream_recs.model.ratings import Ratings
from stream_recs.model.tables.sparse import Delta, Rows, pack

REACH = 6
WHOLE = 60


def sequence_change(old: Ratings, new: Ratings) -> Delta:
    """Only an entry whose predecessors within reach have changed takes its steps out and puts them in again."""
    before = _Sequence(old)
    after = _Sequence(new)
    parts = [before.steps(before.differs_from(after), -1), after.steps(after.differs_from(before), 1)]
    item, count, earlier, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
    # For each entry, one term for its own row and one for the rows of its predecessors.
    one = np.ones(len(item), np.int64)
    ones = np.ones(len(item), np.uint64)
    left = Rows(offsets(np.append(one, count)), np.append(item, earlier), np.append(ones, pack(weight, 0)))
    right = Rows(offsets(np.append(count, one)), np.append(earlier, item), np.append(pack(0, weight), ones))
    return Delta(left, right)


class _Sequence:
    def __init__(self, ratings: Ratings) -> None:
        order = ratings.in_time_order()
        self._key = ratings.key
        self._item = ratings.item[order]
        self._order = order
        self._depth = np.minimum(indexes_in_runs(run_heads(ratings.owner[order])), REACH)
        self._previous = np.full(len(ratings), -2)  # by entry: the item before it; -1 if first, -2 if not in the window
        self._previous[order] = np.where(self._depth, np.roll(self._item, 1), -1)

    def differs_from(self, other: "_Sequence") -> Array:
        """The places in this sequence whose predecessors within reach are not the same in the other."""
        relinked = np.ones(len(self._order), bool)
        if len(other._key):
            index = np.minimum(other._key.searchsorted(self._key), len(other._key) - 1)
            relinked = ((other._key[index] != self._key) | (other._previous[index] != self._previous))[self._order]
        indexes = np.arange(len(relinked))
        since_relinked = indexes - np.maximum.accumulate(np.where(relinked, indexes, -REACH))
        return np.flatnonzero((since_relinked <= np.minimum(self._depth, REACH - 1)) & (self._depth > 0))

    def steps(self, indexes: Array, sign: int) -> tuple[Array, Array, Array, Array]:
        """The items there and how many predecessors each has, then those predecessors and their weights."""
        count = self._depth[indexes]
        which, nearer = np.nonzero(np.arange(REACH) < count[:, None])
        return self._item[indexes], count, self._item[indexes[which] - nearer - 1], sign * (WHOLE // (nearer + 1))
