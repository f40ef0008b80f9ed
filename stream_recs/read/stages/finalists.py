"""Adds a strategy's costly signals, for the best of the items that have passed the filters."""

import numpy as np

from stream_recs.arrays.grouping import weighted_sum
from stream_recs.read.context import Candidates, Context
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.signals import values_of
from stream_recs.read.statistics import best_indexes

FINALISTS = 200


def rescore_finalists(context: Context, ranking: Ranking) -> Ranking:
    """The other items follow them. Every candidate that the query gives is a finalist."""
    (workings,) = ranking.workings
    costly = workings.strategy.signals[len(workings.values) :]
    if not costly or not len(ranking):
        return ranking
    count = FINALISTS if context.query.candidates is None else len(ranking)
    is_finalist = np.zeros(len(ranking), bool)
    is_finalist[best_indexes(context.view, ranking.items, ranking.scores, count)] = True
    finalists = Candidates(context, ranking.items[is_finalist])

    more = values_of(costly, finalists)
    scores = ranking.scores[is_finalist] + weighted_sum(more, workings.weights[len(workings.values) :])
    values = np.vstack([workings.values[:, workings.candidates.items.searchsorted(finalists.items)], more])
    best = Ranking(
        finalists.items, scores, (Workings(workings.strategy, finalists, values, workings.weights, are_finalists=True),)
    )
    return best.followed_by(ranking.only(~is_finalist))
