"""Adds the signals up, each times its weight."""

import numpy as np

from stream_recs.arrays import Floats
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Strategy
from stream_recs.read.ranking import Ranking, Workings


def score(strategy: Strategy, candidates: Candidates, values: Floats) -> Ranking:
    weights = strategy.weights(candidates.context) if strategy.weights else np.ones(len(strategy.signals))
    scores = weighted_sum(values, weights[: len(values)]).astype(float)
    return Ranking(candidates.items, scores, (Workings(strategy, candidates, values, weights),))
