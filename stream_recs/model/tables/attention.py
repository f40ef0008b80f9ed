"""Attention: how much each item was looked at in lists lately, and by how many who took to it.

Row 0, column j: the sum, over the users who were shown j, of the attention that its best place gets; and how many of
them like it. Each placement also has a row, whose first cell says whether impressions are being reported for it.
"""

from typing import NamedTuple

import numpy as np

from stream_recs.api.list_ids import Arm
from stream_recs.api.rule import Rule
from stream_recs.arrays import Cells, Integers
from stream_recs.arrays.grouping import among, run_heads
from stream_recs.model.facts import are_positive
from stream_recs.model.profiles import Profiles
from stream_recs.model.tables.sparse import Delta, pack, signs
from stream_recs.model.trails import pair_keys

ITEMS_ROW = 0
_PLACEMENT_ROWS = 1 << 16


def placement_row(arm: Integers | int) -> Integers:
    return np.asarray(1 + (arm >> Arm.PLACEMENT_SHIFT) % _PLACEMENT_ROWS)


class _Shown(NamedTuple):
    """A cell for each user and item."""

    pairs: Integers
    cells: Cells

    def changed_from(self, other: "_Shown") -> "_Shown":
        """Those that the other lacks, or has with another value."""
        if not len(other.pairs):
            return self
        at = other.pairs.searchsorted(self.pairs)
        is_changed = (other.pairs.take(at, mode="clip") != self.pairs) | (
            other.cells.take(at, mode="clip") != self.cells
        )
        return _Shown(self.pairs[is_changed], self.cells[is_changed])


def attention_change(old: Profiles, new: Profiles, rule: Rule) -> Delta:
    before = _shown(old, rule)
    after = _shown(new, rule)
    gone = before.changed_from(after)
    come = after.changed_from(before)
    items = np.append(gone.pairs, come.pairs) & 0xFFFF_FFFF
    arms = np.append(old.trails.days["arm"], new.trails.days["arm"])
    sign = signs(len(old.trails.days), len(new.trails.days))
    return Delta.of_cells(
        np.append(np.full(len(items), ITEMS_ROW), placement_row(arms)),
        np.append(items, np.zeros(len(arms), np.int64)),
        np.concatenate([-gone.cells, come.cells, pack(sign, 0)]),
    )


def _shown(profiles: Profiles, rule: Rule) -> _Shown:
    showings = profiles.trails.showings
    pairs = pair_keys(showings)
    heads = np.flatnonzero(run_heads(pairs))
    pairs = pairs.take(heads)
    attention = np.maximum.reduceat(showings["attention"], heads).astype(np.int64)
    liked = profiles.facts.pair[are_positive(profiles.facts, rule)]
    return _Shown(pairs, pack(attention, among(pairs, liked).astype(np.int64)))
