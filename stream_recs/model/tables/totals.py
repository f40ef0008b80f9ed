"""Totals: a row for each `Total`, a column for each item."""

from enum import IntEnum

import numpy as np

from stream_recs.arrays import Counts
from stream_recs.arrays.grouping import run_heads
from stream_recs.model.ratings import NEUTRAL, UNRATED, Deed, Matched, Ratings
from stream_recs.model.tables.sparse import Delta, pack, signs


class Total(IntEnum):
    RATED = 0  # how many users rated the item, and the sum of their ratings
    SEEN = 1  # how many users have any evidence on it, and how many of them rate it 3 or more
    DEEDS = 2  # how many users viewed it, and how many bought it
    DOERS = 3  # in its first column only: how many users viewed anything, and how many bought anything


def total_change(matched: Matched) -> Delta:
    old, new, *_ = matched
    gone, come = matched.differences(lambda ratings: 4 * ratings.rating + ratings.deeds)
    item = np.concatenate([old.item[gone], new.item[come]])
    rating = np.concatenate([old.rating[gone], new.rating[come]])
    deeds = np.concatenate([old.deeds[gone], new.deeds[come]])
    sign = signs(gone, come)
    rated = sign * (rating != UNRATED)
    viewed = deeds & Deed.VIEWED.value > 0
    bought = deeds & Deed.BOUGHT.value > 0
    new_viewers = _doers(new, Deed.VIEWED) - _doers(old, Deed.VIEWED)
    new_buyers = _doers(new, Deed.BOUGHT) - _doers(old, Deed.BOUGHT)
    cells = np.concatenate(
        [
            pack(rated, rated * rating),
            pack(sign, sign * (rating >= NEUTRAL)),
            pack(sign * viewed, sign * bought),
            pack(new_viewers, new_buyers),
        ]
    )
    rows = np.arange(len(Total)).repeat([len(item), len(item), len(item), 1])
    columns = np.concatenate([item, item, item, [0]])
    changed = cells.nonzero()[0]
    return Delta.of_cells(rows[changed], columns[changed], cells[changed])


def _doers(ratings: Ratings, deed: Deed) -> Counts:
    """How many users did this to any item, as an array of one."""
    return np.array([np.count_nonzero(run_heads(ratings.owner[ratings.deeds & deed.value > 0]))])
