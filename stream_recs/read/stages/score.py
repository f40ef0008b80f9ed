"""Adds the signals up, each times its weight."""

import numpy as np

from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Strategy
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.signals import blended


def score(strategy: Strategy, candidates: Candidates) -> Ranking:
    """By the signals that are not costly."""
    weights = strategy.weights(candidates.context) if strategy.weights else np.ones(len(strategy.signals))
    scores = blended(strategy.cheap_signals, weights, candidates)
    return Ranking(candidates.items, scores, (Workings(strategy, candidates, weights),))
