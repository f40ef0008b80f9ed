"""Popular: what the most users like. Each user counts once, however active.

    score(j) = the number of users who rate j 3 or more

>>> [(entry.item, entry.score) for entry in recs.recommend(strategy="popular")]
[('Dr. Dog', 2.0), ('Lady Gaga', 2.0), ('Phoenix', 2.0)]
"""

import numpy as np

from stream_recs.arrays import ItemNumbers, Scores
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.statistics import totals_of


def _liked_items(context: Context) -> ItemNumbers:
    return np.flatnonzero(totals_of(context.view).fans > 0)


def _fans(candidates: Candidates) -> Scores:
    return totals_of(candidates.view).fans.take(candidates.items).astype(float)


STRATEGY = Strategy([Signal("fans", _fans, words="popular")], _liked_items, needs_user=False)
