"""Popular: the number of users who rate the item 3 or more. Each user counts once, however active."""

from stream_recs.api.queries import RecommendQuery
from stream_recs.model.tables.totals import Total
from stream_recs.read.strategies.base import Cause, Context, Ranking, totals


def rank(context: Context, query: RecommendQuery) -> Ranking:
    _, fans = totals(context.view, Total.SEEN)
    return Ranking.of(fans, fans > 0, lambda item: [Cause(float(fans[item]), "popular")])
