"""Weighted Slope One (Lemire and Maclachlan, 2005).

    prediction(j) = Σ (sum(j,i) + count(j,i)·u[i]) / Σ count(j,i)

over the other items i in the user's window. The denominator is the support.
"""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.ratings import SCALE
from stream_recs.model.sparse import unpack
from stream_recs.model.tables import Table
from stream_recs.queries import NeighbourOptions, RecommendQuery
from stream_recs.strategies.base import Cause, Context, Ranking

_ROWS_AT_ONCE = 32  # keeps the temporaries in the processor's cache


def rank(context: Context, query: RecommendQuery) -> Ranking:
    """Reads the rows of the user's items i, which hold sum(i,j) = -sum(j,i) for every j."""
    ratings, width = context.ratings, len(context.view.items)
    items, own = ratings.item[ratings.in_window], ratings.rating[ratings.in_window]
    total, support = np.zeros(width, np.int64), np.zeros(width, np.int64)
    for at in range(0, len(items), _ROWS_AT_ONCE):
        some = slice(at, at + _ROWS_AT_ONCE)
        rows = context.view.rows(Table.PAIRS, items[some])
        count, sums = unpack(rows.cells)
        count = count.astype(np.int64)
        count[rows.columns == np.repeat(items[some], rows.lengths)] = 0
        columns = rows.columns.astype(np.intp)
        np.add.at(support, columns, count)
        np.add.at(total, columns, count * np.repeat(own[some], rows.lengths) - sums)
    enough = support >= max(query.min_support, 1)

    def causes(item: int) -> list[Cause]:
        """The terms of the prediction."""
        entries, _, predicted = _predictions(context, item)
        return list(map(Cause, (predicted / (SCALE * support[item])).tolist(), entries.tolist()))

    return Ranking.of(total / (np.maximum(support, 1) * SCALE), enough, causes)


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    _, count, predicted = _predictions(context, item)
    support = int(count.sum())
    return (int(predicted.sum()) / (support * SCALE), support) if support else None


def _predictions(context: Context, item: int) -> tuple[Array, Array, Array]:
    """From the one row of j: the user's entries i that have a count, the counts, and sum(j,i) + count(j,i)·u[i]."""
    ratings, row = context.ratings, context.view.rows(Table.PAIRS, np.array([item]))
    others = np.flatnonzero(ratings.in_window & (ratings.item != item))
    _, in_row, in_others = np.intersect1d(row.columns, ratings.item[others], assume_unique=True, return_indices=True)
    count, sums = unpack(row.cells[in_row])
    return others[in_others], count, sums + count * ratings.rating[others[in_others]]
