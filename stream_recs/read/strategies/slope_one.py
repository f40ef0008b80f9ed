"""Weighted Slope One (Lemire and Maclachlan, 2005).

    prediction(j) = Σ (sum(j,i) + count(j,i)·u[i]) / Σ count(j,i)

over the other items i in the user's window. The denominator is the support.

>>> [(entry.item, entry.score) for entry in recs.recommend("Ben", strategy="slope-one")]
[('Phoenix', 3.5)]
"""

import numpy as np

from stream_recs.api.queries import NeighbourOptions
from stream_recs.arrays import Cells, Counts, Hundredths, Indexes, ItemNumbers
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.ratings import SCALE
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import pack, unpack
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Estimates, Parts, estimating
from stream_recs.read.totals import totals_of
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.view import View

_LARGEST_SUM = 2**31 - 1  # in one half of a cell
_LARGEST_TERM = 10 * SCALE  # that one rater adds to it


def _predictions(context: Context) -> Estimates:
    """Reads the rows of the user's items i, which hold sum(i,j) = -sum(j,i) for every j."""
    view = context.view
    window = context.ratings[context.ratings.in_window]
    total = np.zeros(len(view.items), np.int64)
    support = np.zeros(len(view.items), np.int64)
    most_raters = int(totals_of(view).raters[window.item].max(initial=1))
    step = min(max(_LARGEST_SUM // (_LARGEST_TERM * most_raters), 1), DENSE_ROWS_AT_ONCE)
    for start in range(0, len(window), step):
        some = slice(start, start + step)
        # (count, sum) times (1, -u) is (count, sum - count·u), both halves at once.
        count, negated = unpack(_rows_summed(view, window.item[some], pack(1, -window.rating[some])))
        support += count
        total -= negated
    return Estimates(np.where(support > 0, total / (np.maximum(support, 1) * SCALE), np.nan), support)


def _rows_summed(view: View, items: ItemNumbers, factors: Cells) -> Cells:
    """The sum of the items' rows, each times its factor and without the cell of the item itself."""
    if view.is_narrow:
        dense = view.matrix(Table.PAIRS, items)
        dense[np.arange(len(items)), items] = 0
        return weighted_sum(dense, factors)
    rows = view.rows(Table.PAIRS, items)
    cells = np.zeros(len(view.items), np.uint64)
    is_other = rows.columns != np.repeat(items, rows.lengths)
    np.add.at(cells, rows.columns.astype(np.intp), rows.cells * np.repeat(factors, rows.lengths) * is_other)
    return cells


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    context = candidates.context
    count, terms = _terms(context, candidates.items[indexes])
    entries = np.flatnonzero(context.ratings.in_window)
    return Parts(entries.tolist(), terms / (SCALE * count.sum(axis=1, keepdims=True)))


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    count, terms = _terms(context, np.array([item]))
    support = int(count.sum())
    return (int(terms.sum()) / (support * SCALE), support) if support else None


def _terms(context: Context, items: ItemNumbers) -> tuple[Counts, Hundredths]:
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


STRATEGY = estimating(_predictions, _parts)
