"""How many users like it. Its weight is mostly below zero, since the other signals favour what is popular."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone
from stream_recs.read.totals import totals_of


@for_everyone
def _values(candidates: Candidates) -> Scores:
    return np.log1p(totals_of(candidates.view).fans[candidates.items].astype(np.float32) / 2)


SIGNAL = Signal(
    "fans",
    _values,
    words="popular",
    starting_weight={"visit": -0.72, "back": -1.44, "undated": 0.2, "short": 0.5, "niche": 1.66},
)
