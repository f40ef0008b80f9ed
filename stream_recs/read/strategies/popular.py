"""Popular: what the most users like. Each user counts once, however active.

    score(j) = the number of users who rate j 3 or more

With `counting`, it is the number with an event of that type on j in the last days, by the stream's clock.

>>> [(entry.item, entry.score) for entry in recs.recommend(strategy="popular")]
[('Dr. Dog', 2.0), ('Lady Gaga', 2.0), ('Phoenix', 2.0)]
>>> recs.recommend(strategy="popular", counting="rate", within="7d")[0].score
3.0
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from stream_recs.api import times
from stream_recs.api.steering import MAX_DAYS
from stream_recs.arrays import Counts, ItemNumbers, Scores
from stream_recs.model.tables import Table
from stream_recs.model.tables.daily import rows_of
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.context import Candidates, Context, event_type
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.statistics import clock_of, latest_times
from stream_recs.read.totals import totals_of
from stream_recs.store.views.view import View


def _users(context: Context) -> Counts:
    query = context.query
    view = context.view
    if query.counting is None:
        return totals_of(view).fans
    span = times.read_span(query.within) if query.within else MAX_DAYS * times.DAY
    return view.derived(_counter(event_type(view, "counting", query.counting), span))


@lru_cache(maxsize=64)
def _counter(counted: str, span: int) -> Callable[[View], Counts]:
    """The same function for the same arguments, so that `view.derived` keeps its result."""
    return partial(_recent_users, counted, span)


def _recent_users(counted: str, span: int, view: View) -> Counts:
    last = max(latest_times(view), default=0) * times.SECOND
    rows = view.rows(Table.DAILY, rows_of(counted, view.rule, view.derived(clock_of) - span, last))
    return np.bincount(rows.columns, unpack(rows.cells)[0], len(view.items)).astype(np.int32)


def _items(context: Context) -> ItemNumbers:
    return np.flatnonzero(context.shared(_users) > 0)


def _values(candidates: Candidates) -> Scores:
    return candidates.context.shared(_users).take(candidates.items).astype(float)


STRATEGY = Strategy(
    [Signal("users", _values, words="popular")],
    _items,
    options=("counting", "within"),
    needs_user=False,
    scores_are_odds=True,
)
