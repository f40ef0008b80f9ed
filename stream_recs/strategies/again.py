"""Again: what the user has bought or played, and still likes.

score = ln(times) - ln(1 + days since the last) / 2 + ln(1 + users lately) / 2
"""

import numpy as np

from stream_recs.events.times import DAY
from stream_recs.model.facts import Kind
from stream_recs.model.ratings import NEUTRAL
from stream_recs.model.trends import Trend
from stream_recs.queries import RecommendQuery
from stream_recs.strategies.base import Cause, Context, Ranking
from stream_recs.strategies.trending import clock_of, trends_of


def rank(context: Context, query: RecommendQuery) -> Ranking:
    view, ratings = context.view, context.ratings
    times = context.evidence.purchases + context.evidence.total(Kind.PLAY)
    entries = np.flatnonzero((times > 0) & (ratings.rating >= NEUTRAL))
    items = ratings.item[entries]
    days = np.maximum(view.derived(clock_of) - ratings.time[entries], 0) / DAY
    habit = np.log(times[entries]) - np.log1p(days) / 2
    scores = habit + np.log1p(trends_of(view, items)[Trend.WEEKS]) / 2

    def causes(item: int) -> list[Cause]:
        return [Cause(float(times[entry]), entry) for entry in entries[items == item].tolist()]

    return Ranking([(items, scores)], causes)
