"""Works out each of a strategy's signals for each candidate."""

import numpy as np

from stream_recs.arrays import Floats
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Strategy


def compute_signals(strategy: Strategy, candidates: Candidates) -> Floats:
    """A row for each signal, and a column for each candidate."""
    if not len(candidates.items):
        return np.zeros((len(strategy.signals), 0))
    return np.array([signal.values(candidates) for signal in strategy.signals])
