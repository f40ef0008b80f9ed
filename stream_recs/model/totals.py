"""Totals: a row for each `Total`, a column for each item."""

from enum import IntEnum

import numpy as np

from stream_recs.model.ratings import NEUTRAL, UNRATED, Ratings, differences
from stream_recs.model.sparse import Delta, pack


class Total(IntEnum):
    RATED = 0  # how many users rated the item, and the sum of their ratings
    SEEN = 1  # how many users have any evidence on it, and how many of them rate it 3 or more


def total_change(old: Ratings, new: Ratings) -> Delta:
    gone, come = differences(old, new, lambda ratings: ratings.rating)
    item = np.concatenate([old.item[gone], new.item[come]])
    rating = np.concatenate([old.rating[gone], new.rating[come]])
    sign = np.repeat([-1, 1], [np.count_nonzero(gone), np.count_nonzero(come)])
    rated = sign * (rating != UNRATED)
    cells = [pack(rated, rated * rating), pack(sign, sign * (rating >= NEUTRAL))]
    return Delta.of_cells(np.repeat([Total.RATED, Total.SEEN], len(item)), np.tile(item, 2), np.concatenate(cells))
