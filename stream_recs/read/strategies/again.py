"""Again: what the user has bought or played, and still likes.

score = ln(times) + the blend of `auto`, whose scores are logarithms of chances too
"""

import numpy as np

from stream_recs.api.queries import RecommendQuery
from stream_recs.arrays import Array
from stream_recs.model.facts import Kind
from stream_recs.model.ratings import NEUTRAL
from stream_recs.read.strategies.auto import Blended, weights_of
from stream_recs.read.strategies.base import Cause, Context, Ranking


def rank(context: Context, query: RecommendQuery) -> Ranking:
    view = context.view
    ratings = context.ratings
    times = context.evidence.purchases + context.evidence.total(Kind.PLAY)
    entries = np.flatnonzero((times > 0) & (ratings.rating >= NEUTRAL))
    items = ratings.item[entries]
    blended = Blended(view, ratings, weights_of(view))
    scores = np.log(times[entries]) + blended.scores[blended.items.searchsorted(items)]

    def causes(listed: Array) -> list[list[Cause]]:
        own = entries[items.searchsorted(listed)].tolist()
        return [[Cause(float(times[entry]), entry)] for entry in own]

    return Ranking([(items, scores)], causes)
