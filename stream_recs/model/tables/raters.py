"""Who has which item. Row j, column u: 1 if j is in the window of user number u, and the user's `Deed`s on it."""

import numpy as np

from stream_recs.arrays import UserNumbers
from stream_recs.model.ratings import Matched
from stream_recs.model.tables.sparse import Delta, pack, signs


def rater_change(matched: Matched, user_numbers: UserNumbers) -> Delta:
    old, new, *_ = matched
    gone, come = matched.differences(lambda ratings: np.where(ratings.in_window, ratings.deeds, -1))
    gone = gone & old.in_window
    come = come & new.in_window
    sign = signs(gone, come)
    users = user_numbers[np.concatenate([old.owner[gone], new.owner[come]])]
    deeds = np.concatenate([old.deeds[gone], new.deeds[come]])
    return Delta.of_cells(np.concatenate([old.item[gone], new.item[come]]), users, pack(sign, sign * deeds))
