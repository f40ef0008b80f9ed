"""Adds a strategy's costly signals, for the best of the items that have passed the filters."""

from collections.abc import Iterator

from stream_recs.read.context import Candidates, Context
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.signals import blended
from stream_recs.read.statistics import best_indexes

FINALISTS = 200


def rescore_finalists(context: Context, ranking: Ranking) -> Iterator[Ranking]:
    """The finalists, and then any other items. Every candidate that the query gives is a finalist."""
    ((strategy, _, weights, _),) = ranking.workings
    costly = strategy.costly_signals
    if not costly or not len(ranking):
        yield ranking
        return
    count = FINALISTS if context.query.candidates is None else len(ranking)
    best = best_indexes(context.view, ranking.items, ranking.scores, count)
    finalists = Candidates(context, ranking.items.take(best))
    scores = ranking.scores.take(best) + blended(costly, weights[-len(costly) :], finalists)
    yield Ranking(finalists.items, scores, (Workings(strategy, finalists, weights, are_finalists=True),))
    if len(best) < len(ranking):
        yield ranking.without(best)
