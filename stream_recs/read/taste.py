"""Long-term taste: for each item, the weights that predict who has it from the other items that they have.

For an item j with nearest items N, the weights w solve

    (C[N, N] + ridge) w = C[N, j]

where C is Slope One's live table of counts. That is EASE (Steck, 2019) for one item at a time, over chosen neighbours
as in SLIM (Ning and Karypis, 2011). It needs no pass over events. Weights are worked out when a query first needs them.
"""

from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Floats, ItemNumbers, Mask
from stream_recs.arrays.buffers import Growing
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.statistics import lots_of, totals_of
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.view import View

NEIGHBOURS = 100
MOST_ITEMS = 4096  # only this many of the most rated have weights, or are neighbours
FEWEST_RATERS = 3
_RIDGE = 20
_RIDGE_PER_RATER = 0.8
_DRIFT = 0.25  # the share by which all events, or an item's raters, may grow before weights are worked out again
_SOLVES_AT_ONCE = 256


class Neighbourhoods(NamedTuple):
    """A row for each of some items. Spare cells have the weight 0."""

    items: ItemNumbers
    weights: Floats


def least_raters(view: View) -> int:
    """How many raters an item needs to have weights."""
    raters = totals_of(view).raters
    if len(raters) <= MOST_ITEMS:
        return FEWEST_RATERS
    return max(int(np.partition(raters, -MOST_ITEMS - 1)[-MOST_ITEMS - 1]) + 1, FEWEST_RATERS)


def neighbourhoods(view: View, items: ItemNumbers) -> Neighbourhoods:
    return view.lagging(_Cache, _DRIFT).of(items)


class _Cache:
    def __init__(self, view: View) -> None:
        self._view = view
        self._row = Growing(np.empty(0, np.int32))  # by item number; row 0 has no weights
        self._raters = Growing(np.empty(0, np.int32))  # when its weights were worked out
        self._neighbours = Growing(np.zeros((1, NEIGHBOURS), np.int32))
        self._weights = Growing(np.zeros((1, NEIGHBOURS), np.float32))

    def of(self, items: ItemNumbers) -> Neighbourhoods:
        view = self._view
        self._row.pad_to(len(view.items))
        self._raters.pad_to(len(view.items))
        raters = totals_of(view).raters
        least = view.nearly_fresh(least_raters)
        now = raters.take(items)
        due = items[(now >= least) & (now > (1 + _DRIFT) * self._raters.array.take(items))]
        for start in range(0, len(due), _SOLVES_AT_ONCE):
            some = due[start : start + _SOLVES_AT_ONCE]
            solved = _solve(view, some, raters >= least)
            self._row.array[some] = len(self._weights.array) + np.arange(len(some))
            self._raters.array[some] = raters[some]
            self._neighbours.extend(solved.items)
            self._weights.extend(solved.weights)
        rows = self._row.array.take(items)
        return Neighbourhoods(self._neighbours.array.take(rows, axis=0), self._weights.array.take(rows, axis=0))


def _solve(view: View, items: ItemNumbers, may_be_neighbour: Mask) -> Neighbourhoods:
    raters = totals_of(view).raters
    others = np.flatnonzero(may_be_neighbour)
    others = others[np.argsort(lots_of(view)[others])]  # so that ties fall alike on every server
    counts = _counts(view, items, others)
    counts[items[:, None] == others] = 0
    size = min(NEIGHBOURS, len(others))
    nearest = np.argpartition(counts / -np.sqrt(raters[others], dtype=np.float32), size - 1, axis=1)[:, :size]
    shared = np.take_along_axis(counts, nearest, axis=1)

    # One table of counts among all the neighbours. A spare cell points at its last row and column, which are empty.
    used, index = np.unique(nearest[shared > 0], return_inverse=True)
    table = np.zeros((len(used) + 1, len(used) + 1), np.float32)
    table[:-1, :-1] = _counts(view, others[used], others[used])
    cells = np.full(nearest.shape, len(used))
    cells[shared > 0] = index
    grams = table.take(cells[:, :, None] * len(table) + cells[:, None, :])
    grams = np.maximum(grams, grams.transpose(0, 2, 1))  # a shortlist may lack a cell that the other row has
    grams[:, np.arange(size), np.arange(size)] = raters[others[nearest]] * (1 + _RIDGE_PER_RATER) + _RIDGE

    solved = Neighbourhoods(
        np.zeros((len(items), NEIGHBOURS), np.int32), np.zeros((len(items), NEIGHBOURS), np.float32)
    )
    solved.items[:, :size] = others[nearest]
    solved.weights[:, :size] = np.linalg.solve(grams, shared[:, :, None])[:, :, 0]
    return solved


def _counts(view: View, rows: ItemNumbers, columns: ItemNumbers) -> Floats:
    """How many users have both, for each of some items and each of others."""
    counts = np.zeros((len(rows), len(columns) + 1), np.float32)  # the last column takes the cells of all other items
    if view.is_narrow:
        for start in range(0, len(rows), DENSE_ROWS_AT_ONCE):
            cells = view.matrix(Table.PAIRS, rows[start : start + DENSE_ROWS_AT_ONCE]).take(columns, axis=1)
            counts[start : start + len(cells), :-1] = unpack(cells.ravel())[0].reshape(cells.shape)
        return counts[:, :-1]
    column_of = np.full(len(view.items), len(columns), np.int32)
    column_of[columns] = np.arange(len(columns))
    for row, (items, cells) in zip(counts, view.each_row(Table.PAIRS, rows, short=True), strict=True):
        row[column_of.take(items)] = unpack(cells)[0]
    return counts[:, :-1].clip(0)
