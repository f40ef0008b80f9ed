"""Totals: a row for each `Total`, a column for each item."""

from enum import IntEnum

import numpy as np

from stream_recs.arrays import Cells
from stream_recs.arrays.grouping import run_heads
from stream_recs.model.ratings import NEUTRAL, UNRATED, Deed, Ratings
from stream_recs.model.tables.changes import Changes, Matched
from stream_recs.model.tables.sparse import Delta, pack

_NO_CELL = np.zeros(1, np.uint64)


class Total(IntEnum):
    RATED = 0  # how many users rated the item, and the sum of their ratings
    SEEN = 1  # how many users have any evidence on it, and how many of them rate it 3 or more
    DEEDS = 2  # how many users viewed it, and how many bought it
    DOERS = 3  # in its first column only: how many users viewed anything, and how many bought anything


def total_change(changes: Changes, windows: Matched) -> Delta:
    item = changes.entries.item
    rating = changes.entries.rating
    deeds = changes.entries.deeds
    rated = rating != UNRATED
    counts = [rated, np.ones(len(item), bool), deeds & Deed.VIEWED.value > 0]
    sums = [rated * rating, rating >= NEUTRAL, deeds & Deed.BOUGHT.value > 0]
    cells = pack(changes.sign * counts, changes.sign * sums)
    rows, entries = cells.nonzero()
    new_doers = _doers(windows.new) - _doers(windows.old) if np.count_nonzero(deeds) else _NO_CELL
    return Delta.of_cells(
        np.concatenate([rows, [Total.DOERS.value]]),
        np.concatenate([item.take(entries), [0]]),
        np.concatenate([cells[rows, entries], new_doers]),
    )


def _doers(ratings: Ratings) -> Cells:
    """One cell: how many users viewed any item, and how many bought any."""
    viewers, buyers = (np.count_nonzero(run_heads(ratings.owner[ratings.deeds & deed.value > 0])) for deed in Deed)
    return pack(np.array([viewers]), int(buyers))
