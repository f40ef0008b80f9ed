"""Long-term taste: for each item, the weights that predict who has it from the other items that they have.

For an item j with nearest items N, the weights w solve

    (C[N, N] + ridge) w = C[N, j]

where C is Slope One's live table of counts. That is EASE (Steck, 2019) for one item at a time, over chosen neighbours
as in SLIM (Ning and Karypis, 2011). It needs no pass over events. Weights are worked out when a query first needs them,
and in a server ahead of that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Counts, Floats, Indexes, ItemNumbers
from stream_recs.arrays.buffers import Growing
from stream_recs.arrays.kernels import kernel
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.statistics import lots_of
from stream_recs.read.totals import totals_of
from stream_recs.store.views.caches import DENSE_ROWS_AT_ONCE
from stream_recs.store.views.lagging import Lag, lagging, nearly_fresh, renewing
from stream_recs.store.views.view import View

NEIGHBOURS = 100
MOST_ITEMS = 4096  # only this many of the most rated have weights, or are neighbours
FEWEST_RATERS = 3
_RIDGE = 20
_RIDGE_PER_RATER = 0.8
LAG = Lag(share=0.5, seconds=60)
_GROWTH = 2  # an item whose raters grow by this factor has its weights worked out again at once
# A server renews the weights within seconds of such growth, so its queries wait only after far more.
_SERVER_LAG = Lag(share=4, seconds=LAG.seconds)
_SERVER_GROWTH = 5
_SOLVES_AT_ONCE = 256
_ROWS_PER_STEP = 16  # a step of a renewal takes about as long as a list
_SOLVES_PER_STEP = 3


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
    rows, neighbours, weights = _cache_of(view).of(items)
    return Neighbourhoods(neighbours.take(rows, axis=0), weights.take(rows, axis=0))


def predicted(view: View, items: ItemNumbers, strengths: Floats) -> Floats:
    """For each item, the weighted sum of its neighbours' `strengths`, which are by item number."""
    return _weighted_sums(*_cache_of(view).of(items), strengths)


def _cache_of(view: View) -> "_Cache":
    return lagging(view, _Cache, _SERVER_LAG if view.serves_many else LAG)


def _plain_weighted_sums(rows: Indexes, neighbours: ItemNumbers, weights: Floats, strengths: Floats) -> Floats:
    sums: Floats = np.einsum("ij,ij->i", strengths.take(neighbours.take(rows, axis=0)), weights.take(rows, axis=0))
    return sums


@kernel("int32[:] int32[:,:] float32[:,:] float32[:]", _plain_weighted_sums)
def _weighted_sums(rows: Indexes, neighbours: ItemNumbers, weights: Floats, strengths: Floats) -> Floats:
    sums = np.zeros(len(rows), np.float32)
    for index in range(len(rows)):
        own = neighbours[rows[index]]
        own_weights = weights[rows[index]]
        even = odd = np.float32(0)  # two sums, since each addition waits for the last
        for at in range(NEIGHBOURS // 2):
            even += strengths[np.uint32(own[2 * at])] * own_weights[2 * at]
            odd += strengths[np.uint32(own[2 * at + 1])] * own_weights[2 * at + 1]
        sums[index] = even + odd
    return sums


def renewal(view: View) -> Iterator[None]:
    """Short steps that work out every item's weights, if those in use will soon be too old."""
    return renewing(view, _Cache, LAG, _Cache.fill)


class _Cache:
    def __init__(self, view: View) -> None:
        self._view = view
        self._row = Growing(np.empty(0, np.int32))  # by item number; row 0 has no weights
        self._raters = Growing(np.empty(0, np.int32))  # when its weights were worked out
        self._neighbours = Growing(np.zeros((1, NEIGHBOURS), np.int32))
        self._weights = Growing(np.zeros((1, NEIGHBOURS), np.float32))

    def of(self, items: ItemNumbers) -> tuple[Indexes, ItemNumbers, Floats]:
        """The items' rows; and in rows, all neighbours and their weights."""
        self._grow()
        view = self._view
        growth = _SERVER_GROWTH if view.serves_many else _GROWTH
        due = _due(items, totals_of(view).raters, self._raters.array, growth, nearly_fresh(view, least_raters))
        for start in range(0, len(due), _SOLVES_AT_ONCE):
            self._solve(due[start : start + _SOLVES_AT_ONCE])
        return self._row.array.take(items), self._neighbours.array, self._weights.array

    def fill(self) -> Iterator[None]:
        """Solves for all items, from one table of the counts among them."""
        self._grow()
        items, raters = _weighted_items(self._view)
        table = np.zeros((len(items), len(items)), np.float32)
        for start in range(0, len(items), _ROWS_PER_STEP):
            some = slice(start, start + _ROWS_PER_STEP)
            table[some] = _counts(self._view, items[some], items)
            yield
        np.fill_diagonal(table, 0)
        for start in range(0, len(items), _SOLVES_PER_STEP):
            some = slice(start, start + _SOLVES_PER_STEP)
            nearest, shared = _nearest(table[some], raters)
            self._keep(items[some], raters[some], items[nearest], _ridge(table, nearest, shared, raters[nearest]))
            yield

    def _solve(self, items: ItemNumbers) -> None:
        """Solves for a few items, from a table of only their neighbours."""
        others, raters = _weighted_items(self._view)
        counts = _counts(self._view, items, others)
        counts[items[:, None] == others] = 0
        nearest, shared = _nearest(counts, raters)
        used, indexes = np.unique(np.where(shared > 0, nearest, 0), return_inverse=True)
        table = _counts(self._view, others[used], others[used])
        weights = _ridge(table, indexes.reshape(nearest.shape), shared, raters[nearest])
        self._keep(items, totals_of(self._view).raters[items], others[nearest], weights)

    def _keep(self, items: ItemNumbers, raters: Counts, neighbours: ItemNumbers, weights: Floats) -> None:
        spare_cells = ((0, 0), (0, NEIGHBOURS - weights.shape[1]))
        self._row.array[items] = len(self._weights.array) + np.arange(len(items))
        self._raters.array[items] = raters
        self._neighbours.extend(np.pad(neighbours, spare_cells).astype(np.int32))
        self._weights.extend(np.pad(weights, spare_cells))

    def _grow(self) -> None:
        width = len(self._view.items)
        self._row.pad_to(width)
        self._raters.pad_to(width)


@kernel("int64[:] ~int32[:] int32[:] int64 int64")
def _due(items: ItemNumbers, raters: Counts, former_raters: Counts, growth: int, least: int) -> ItemNumbers:
    """Those of the items whose weights must be worked out now."""
    return items[raters[items] > np.maximum(growth * former_raters[items], least - 1)]


def _weighted_items(view: View) -> tuple[ItemNumbers, Counts]:
    """The items that have weights, and their raters. Their order makes ties fall alike on every server."""
    raters = totals_of(view).raters
    items = np.flatnonzero(raters >= nearly_fresh(view, least_raters))
    items = items[np.argsort(lots_of(view)[items])]
    return items, raters[items]


def _nearest(counts: Floats, raters: Counts) -> tuple[Indexes, Floats]:
    """For each row of counts, the columns with the highest cosines, and the counts there."""
    size = min(NEIGHBOURS, len(raters))
    nearest = np.argpartition(counts / -np.sqrt(raters, dtype=np.float32), size - 1, axis=1)[:, :size]
    return nearest, np.take_along_axis(counts, nearest, axis=1)


def _ridge(table: Floats, neighbours: Indexes, shared: Floats, raters: Counts) -> Floats:
    """The weights of each row of neighbours, which are indexes into the table. One that shares no user gets 0."""
    grams = table.take(neighbours[:, :, None] * len(table) + neighbours[:, None, :])
    is_spare = shared == 0
    grams[is_spare] = 0
    grams.transpose(0, 2, 1)[is_spare] = 0
    grams = np.maximum(grams, grams.transpose(0, 2, 1))  # a shortlist may lack a cell that the other row has
    diagonal = np.arange(neighbours.shape[1])
    grams[:, diagonal, diagonal] = raters * (1 + _RIDGE_PER_RATER) + _RIDGE
    weights: Floats = np.linalg.solve(grams, shared[:, :, None])[:, :, 0]
    return weights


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
