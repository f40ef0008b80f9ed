"""How some users' ratings differ before and after a write. The tables' deltas follow from that."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from stream_recs.arrays import Indexes, Integers, Mask
from stream_recs.arrays.grouping import run_heads
from stream_recs.model.ratings import Ratings
from stream_recs.model.tables.sparse import signs


class Matched(NamedTuple):
    """Some users' old and new ratings, and the indexes of the entries that both have."""

    old: Ratings
    new: Ratings
    in_old: Indexes
    in_new: Indexes

    @classmethod
    def of(cls, old: Ratings, new: Ratings) -> Self:
        """It relies on the keys being sorted: a stable sort merges two such runs in one pass."""
        keys = np.concatenate([old.key, new.key])
        order = keys.argsort(kind="stable")
        seconds = (~run_heads(keys.take(order))).nonzero()[0]
        return cls(old, new, order.take(seconds - 1), order.take(seconds) - len(old))

    def differences(self, value: Callable[[Ratings], Integers]) -> tuple[Mask, Mask]:
        """Marks the entries of `old` and of `new` that the other lacks, or holds with another `value`."""
        gone = np.ones(len(self.old), bool)
        come = np.ones(len(self.new), bool)
        gone[self.in_old] = come[self.in_new] = value(self.old).take(self.in_old) != value(self.new).take(self.in_new)
        return gone, come

    def windows(self) -> Self:
        """Without the entries outside the window, where those are most."""
        if 2 * np.count_nonzero(self.old.in_window) >= len(self.old):
            return self
        return self.of(self.old[self.old.in_window.nonzero()[0]], self.new[self.new.in_window.nonzero()[0]])


class Changes(NamedTuple):
    """The entries that differ in any way."""

    gone: Mask  # marks them in the old ratings
    come: Mask  # and in the new
    entries: Ratings  # the old ones, and then the new
    sign: Integers  # -1 for each old one, and 1 for each new

    @classmethod
    def of(cls, matched: Matched) -> Self:
        gone, come = matched.differences(_version)
        old = matched.old[gone.nonzero()[0]]
        new = matched.new[come.nonzero()[0]]
        return cls(gone, come, Ratings.join(old, new), signs(len(old), len(new)))


def _version(ratings: Ratings) -> Integers:
    """Each event raises its entry's turn. Without one, only the rating or the place in the window can change."""
    version: Integers = 2048 * ratings.turn + 2 * ratings.rating + ratings.in_window
    return version
