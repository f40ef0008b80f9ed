"""The arithmetic that the item-item and user-user methods share."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from stream_recs.arrays import Counts, Floats, Indexes
from stream_recs.arrays.grouping import offsets, ranges, sorted_order
from stream_recs.arrays.kernels import kernel

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_DECIMALS = 12  # so that a cosine of exactly 0 or 1 comes out as that
_WEIGHT_BITS = 24


def cosines(
    rows: "csr_array[np.float64] | csc_array[np.float64]", vector: Floats, known: Floats
) -> tuple[Floats, Counts]:
    """The cosine of each row with a vector, over the cells that both have, and how many those are.

    The vector is 0 where it is not `known`. A cosine is NaN where there is no common cell, or a norm is 0.
    """
    ones = copy(rows)  # quicker than a new matrix, which checks its indexes
    squares = copy(rows)
    ones.data = np.ones(rows.nnz)
    squares.data = rows.data**2
    norms = (ones @ vector**2) * (squares @ known)
    return _cosines(rows @ vector, norms), (ones @ known).astype(np.int64)


def column_cosines(
    starts: Indexes, columns: Indexes, values: Floats, rows: Indexes, column: int, width: int
) -> tuple[Floats, Counts]:
    """The same for one column with every column, over some rows of a sparse matrix whose rows are sorted."""
    products, squares, own_squares, overlap = _column_sums(starts, columns, values, rows, column, width).T
    return _cosines(products, squares * own_squares), overlap.astype(np.int64)


def _cosines(products: Floats, squared_norms: Floats) -> Floats:
    cosine = np.divide(products, np.sqrt(squared_norms), out=np.full(len(products), np.nan), where=squared_norms > 0)
    rounded: Floats = cosine.round(_DECIMALS)
    return rounded


def _plain_column_sums(
    starts: Indexes, columns: Indexes, values: Floats, rows: Indexes, column: int, width: int
) -> Floats:
    lengths = starts[rows + 1] - starts[rows]
    cells = ranges(starts[rows], lengths)
    some = columns.take(cells).astype(np.intp)
    found = np.flatnonzero(some == column)
    if len(found) < len(rows):
        having = offsets(lengths).searchsorted(found, "right") - 1
        return _plain_column_sums(starts, columns, values, rows[having], column, width)
    values = values.take(cells)
    own = values.take(found).repeat(lengths)
    return np.array([np.bincount(some, terms, width) for terms in (values * own, values**2, own**2, None)], float).T


@kernel("int32[:] int32[:] float64[:] int32[:] int64 int64", _plain_column_sums)
def _column_sums(starts: Indexes, columns: Indexes, values: Floats, rows: Indexes, column: int, width: int) -> Floats:
    """For each column, over the rows that have it and the given one: Σ products, both Σ squares, and their number."""
    sums = np.zeros((width, 4))
    for row in rows:
        some = columns[starts[row] : starts[row + 1]]
        of_row = values[starts[row] : starts[row + 1]]
        place = np.searchsorted(some, column)
        if place < len(some) and some[place] == column:
            own = of_row[place]
            for at in range(len(some)):
                other = np.uint32(some[at])
                value = of_row[at]
                sums[other, 0] += value * own
                sums[other, 1] += value * value
                sums[other, 2] += own * own
                sums[other, 3] += 1
    return sums


def shrunk(similarity: Floats, overlap: Counts, shrinkage: float) -> Floats:
    """similarity · overlap / (overlap + shrinkage), which trusts a small overlap less."""
    counts = np.arange(overlap.max(initial=0) + 1)
    weight: Floats = (counts / np.maximum(counts + shrinkage, 1)).take(overlap)
    weight *= similarity
    return weight


def strongest(target: Indexes, weight: Floats, k: int) -> Indexes:
    """For each target, the indexes of its k largest weights, which are from 0 to 1. Ties go to the lower index."""
    counts = np.bincount(target)
    if counts.max(initial=0) <= k:
        return np.arange(len(target))
    # One sort of plain numbers is many times quicker than a sort by two keys.
    key = np.left_shift(target, _WEIGHT_BITS, dtype=np.int64)
    key |= ((1 - weight) * (2**_WEIGHT_BITS - 1)).astype(np.int32)
    return sorted_order(key).take(ranges(offsets(counts)[:-1], np.minimum(counts, k)))


def weighted_means(target: Indexes, weight: Floats, value: Floats, width: int) -> tuple[Floats, Counts]:
    """For each target, Σ weight·value / Σ |weight|, or NaN; and how many entries it has."""
    total = np.bincount(target, weight * value, width)
    weights = np.bincount(target, np.abs(weight), width)
    means = np.divide(total, weights, out=np.full(width, np.nan), where=weights > 0)
    return means, np.bincount(target, minlength=width)
