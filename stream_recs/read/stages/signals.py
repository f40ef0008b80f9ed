"""Works out signals for some candidates."""

from collections.abc import Sequence

import numpy as np

from stream_recs.arrays import Floats
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal, Strategy


def compute_signals(strategy: Strategy, candidates: Candidates) -> Floats:
    """A row for each of the strategy's signals that is not costly, and a column for each candidate."""
    return values_of([signal for signal in strategy.signals if not signal.is_costly], candidates)


def values_of(signals: Sequence[Signal], candidates: Candidates) -> Floats:
    if not len(candidates.items):
        return np.zeros((len(signals), 0))
    return np.array([signal.values(candidates) for signal in signals])
