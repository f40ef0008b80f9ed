"""Works out signals for some candidates."""

from collections.abc import Sequence

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, known_for_everyone


def values_of(signals: Sequence[Signal], candidates: Candidates) -> Floats:
    """A row for each signal, and a column for each candidate."""
    if not len(candidates.items) or not signals:
        return np.zeros((len(signals), len(candidates.items)))
    return np.array([signal.values(candidates) for signal in signals])


def blended(signals: Sequence[Signal], weights: Floats, candidates: Candidates) -> Scores:
    """The sum of the signals, each times its weight. One that has none is not worked out."""
    if not len(candidates.items):
        return np.zeros(0)
    own: list[Scores] = []
    common: list[for_everyone] = []
    own_weights, common_weights = [], []
    is_narrow = candidates.view.is_narrow
    for signal, weight in zip(signals, weights.tolist(), strict=True):
        if is_narrow and isinstance(signal.values, for_everyone):
            common.append(signal.values)
            common_weights.append(weight)
        elif weight:
            own.append(signal.values(candidates))
            own_weights.append(weight)
    if common:
        own.append(weighted_sum(_table_of(tuple(common), candidates), np.array(common_weights)).take(candidates.items))
        own_weights.append(1)
    if not own:
        return np.zeros(len(candidates.items))
    return weighted_sum(np.array(own), np.array(own_weights)).astype(float)


def _table_of(signals: tuple[for_everyone, ...], candidates: Candidates) -> Floats:
    """A row for each signal, and a column for every item. It is made once for each commit."""
    known = candidates.view.derived(known_for_everyone)
    if signals not in known:
        known[signals] = np.array([signal.of_all_items(candidates.context) for signal in signals], np.float32)
    return known[signals]
