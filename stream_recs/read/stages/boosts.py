"""Multiplies the odds of the items that a boost's condition is true for."""

import math
from dataclasses import replace

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.read.context import Context
from stream_recs.read.ranking import Note, Ranking


def apply_boosts(context: Context, ranking: Ranking) -> Ranking:
    for boost in context.query.boost:
        matches = np.flatnonzero(context.passing("boost", boost["where"], ranking.items))
        scores = ranking.scores.copy()
        scores[matches] = _multiplied(context, scores[matches], boost["by"])
        verb = "boosted" if boost["by"] >= 1 else "lowered"
        note = Note(f"{verb} by {boost['by']:g} where {boost['where']}", verb)
        ranking = replace(ranking, scores=scores, notes=(*ranking.notes, (note, ranking.items[matches])))
    return ranking


def boosted_ceiling(context: Context, score: float) -> float:
    """The most that the query's boosts can make of a score."""
    if not context.query.boost:
        return score
    scores = np.array(score)
    for boost in context.query.boost:
        scores = _multiplied(context, scores, max(boost["by"], 1))
    return float(scores)


def _multiplied(context: Context, scores: Scores, factor: float) -> Scores:
    """A count or a likeness stands for the odds. Any other score stands for their logarithm."""
    if not context.strategy.scores_are_odds:
        return scores + math.log(factor)
    return np.where(scores > 0, scores * factor, scores / factor).clip(-1e200, 1e200)
