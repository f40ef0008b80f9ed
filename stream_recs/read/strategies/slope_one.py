"""Weighted Slope One (Lemire and Maclachlan, 2005).

    prediction(j) = Σ (sum(j,i) + count(j,i)·u[i]) / Σ count(j,i)

over the other items i in the user's window. The denominator is the support.
"""

import numpy as np

from stream_recs.api.queries import NeighbourOptions, RecommendQuery
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.ratings import SCALE
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import pack, unpack
from stream_recs.model.tables.totals import Total
from stream_recs.read.strategies.base import Cause, Context, Ranking, largest_causes, totals
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.view import View

_LARGEST_SUM = 2**31 - 1
_LARGEST_TERM = 10 * SCALE  # of a lane, and of one rater's part in it


def rank(context: Context, query: RecommendQuery) -> Ranking:
    """Reads the rows of the user's items i, which hold sum(i,j) = -sum(j,i) for every j."""
    ratings = context.ratings
    width = len(context.view.items)
    items = ratings.item[ratings.in_window]
    own = ratings.rating[ratings.in_window]
    total = np.zeros(width, np.int64)
    support = np.zeros(width, np.int64)
    step = _LARGEST_SUM // (_LARGEST_TERM * int(totals(context.view, Total.RATED)[0][items].max(initial=1)))
    for at in range(0, len(items), step := min(max(step, 1), DENSE_ROWS_AT_ONCE)):
        # (count, sum) times (1, -u) is (count, sum - count·u), both lanes at once.
        count, negated = unpack(_rows_summed(context.view, items[at : at + step], pack(1, -own[at : at + step])))
        support += count
        total -= negated
    enough = support >= max(query.min_support, 1)

    def causes(listed: Array) -> list[list[Cause]]:
        """The terms of the predictions."""
        _, terms = _terms(context, listed)
        return largest_causes(terms / (SCALE * support[listed, None]), np.flatnonzero(ratings.in_window).tolist())

    return Ranking.batched(total / (np.maximum(support, 1) * SCALE), enough, causes)


def _rows_summed(view: View, items: Array, factors: Array) -> Array:
    """Of the items' rows, each without the cell of the item itself."""
    if view.is_narrow:
        dense = view.matrix(Table.PAIRS, items)
        dense[np.arange(len(items)), items] = 0
        return weighted_sum(dense, factors)
    rows = view.rows(Table.PAIRS, items)
    cells = np.zeros(len(view.items), np.uint64)
    others = rows.columns != np.repeat(items, rows.lengths)
    np.add.at(cells, rows.columns.astype(np.intp), rows.cells * np.repeat(factors, rows.lengths) * others)
    return cells


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    count, predicted = _terms(context, np.array([item]))
    support = int(count.sum())
    return (int(predicted.sum()) / (support * SCALE), support) if support else None


def _terms(context: Context, items: Array) -> tuple[Array, Array]:
    """count(j,i), and sum(j,i) + count(j,i)·u[i]: a row for each of the items j, a column for each i in the window."""
    window = context.ratings[context.ratings.in_window]
    rows = context.view.rows(Table.PAIRS, items)
    column_of = np.full(len(context.view.items), -1, np.int32)
    column_of[window.item] = np.arange(len(window))
    columns = column_of[rows.columns]
    kept = (columns >= 0) & (rows.columns != np.repeat(items, rows.lengths))
    cells = np.zeros((len(items), len(window)), np.uint64)
    cells[rows.row_of_cell[kept], columns[kept]] = rows.cells[kept]
    count, sums = (half.astype(np.int64).reshape(cells.shape) for half in unpack(cells.ravel()))
    return count, sums + count * window.rating
