"""Trending: users who took to the item lately, by the stream's own clock.

The last two hours or so count in full. The last day and weeks count at the same rate per hour of their length,
so that a quiet site still has a list.
"""

from stream_recs.api.events import times
from stream_recs.api.queries import RecommendQuery
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.tables import Table, trends
from stream_recs.model.tables.trends import HALF_LIVES, Trend
from stream_recs.read.strategies.base import Cause, Context, Ranking
from stream_recs.store.views.view import View

_MIXED = [Trend.HOURS, Trend.DAY, Trend.WEEKS]


def rank(context: Context, query: RecommendQuery) -> Ranking:
    heat = context.view.derived(heat_of)
    return Ranking.of(heat, heat > 0, lambda item: [Cause(float(heat[item]), "trending")])


def heat_of(view: View) -> Array:
    return weighted_sum(view.derived(trends_of)[_MIXED], HALF_LIVES[Trend.HOURS] / HALF_LIVES[_MIXED])


def clock_of(view: View) -> int:
    return trends.clock(_latest(view), times.now())


def trends_of(view: View, items: Array | None = None) -> Array:
    """By trend, the users of these items, or of all."""
    numbers = view.derived(_rows)
    cells = view.dense(Table.TRENDS, numbers)
    return trends.faded(numbers, cells if items is None else [row.take(items) for row in cells], view.derived(clock_of))


def _rows(view: View) -> tuple[int, ...]:
    return trends.rows_around(view.derived(clock_of), _latest(view))


def _latest(view: View) -> list[int]:
    return [int(float(time)) for time in view.state.latest.split()]
