"""How many users like it. Its weight starts below zero, since the other signals already favour what is popular."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import totals_of


def _values(candidates: Candidates) -> Scores:
    return np.log1p(10 * totals_of(candidates.view).fans.take(candidates.items), dtype=np.float32)


SIGNAL = Signal("fans", _values, words="popular", starting_weight=-0.3)
