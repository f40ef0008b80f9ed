"""How strongly two items are related, from their cell in a table; and sums of that over the rows of a user's items."""

from enum import IntEnum
from typing import Any

import numpy as np

from stream_recs.arrays import Cells, Floats, Indexes
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.arrays.kernels import helper, kernel
from stream_recs.model.tables.sequences import WHOLE

_SHRINKAGE = np.float32(5)
_STEP = np.float32(1 / WHOLE)
_NOTHING = np.float32(0)
_HALF = np.uint64(32)


class Relation(IntEnum):
    """The first is read from the pair table, and the others from the sequences."""

    COSINE = 0  # the squared cosine of their users, shrunk
    STEPS = 1  # between the two in users' sequences
    NEARNESS = 2  # those steps, against the items' popularity
    ROOT_NEARNESS = 3


@helper
def _strength(relation: int, low: Any, high: Any, expected: Any) -> Any:
    """For one cell or many, given their halves. A shortlist may hold negative ones, which count as nothing."""
    if relation == Relation.COSINE.value:
        cosine = np.maximum(low, _NOTHING) / (expected + _SHRINKAGE)
        return cosine * cosine
    steps = (low + high) * _STEP * np.float32(np.minimum(low, high) >= _NOTHING)
    if relation == Relation.STEPS.value:
        return steps
    return steps / expected if relation == Relation.NEARNESS.value else np.sqrt(steps / expected)


@helper
def _strength_of_cell(relation: int, cell: np.uint64, expected: float) -> Any:
    return _strength(relation, np.float32(np.int32(cell)), np.float32(np.int32(cell >> _HALF)), expected)


def _strengths(relation: int, cells: Cells, expected: Floats) -> Floats:
    halves = cells.view(np.int32)
    low = halves[..., 0::2].astype(np.float32)
    high = _NOTHING if relation == Relation.COSINE else halves[..., 1::2].astype(np.float32)
    strengths: Floats = _strength(relation, low, high, expected)
    return strengths


def _plain_dense_sum(
    relation: int, cells: Cells, rows: Indexes, own: Indexes, roots: Floats, weights: Floats
) -> Floats:
    used = weights.nonzero()[0]
    own = own[used]
    strengths = _strengths(relation, cells[rows[used], : len(roots)], roots[own, None] * roots)
    strengths[np.arange(len(own)), own] = 0
    return weighted_sum(strengths, weights[used])


@kernel("int64 uint64[:,:] int64[:] int64[:] float32[:] float64[:]", _plain_dense_sum)
def dense_sum(relation: int, cells: Cells, rows: Indexes, own: Indexes, roots: Floats, weights: Floats) -> Floats:
    """For each column, the sum of its strength in each of these `rows` of cells, times that row's weight.

    `own` has the column of each row's own item, which gets nothing from it, and `roots` the root of each's raters.
    """
    sums = np.zeros(len(roots), np.float32)
    for index in range(len(weights)):
        weight = np.float32(weights[index])
        if weight:
            row = cells[rows[index]]
            own_root = roots[own[index]]
            own_sum = sums[own[index]]
            for column in range(len(roots)):
                sums[column] += weight * _strength_of_cell(relation, row[column], own_root * roots[column])
            sums[own[index]] = own_sum
    return sums


def _plain_sparse_sum(
    relation: int, starts: Indexes, columns: Indexes, cells: Cells, own: Indexes, roots: Floats, weights: Floats
) -> Floats:
    sums = np.zeros(len(roots), np.float32)
    for index in weights.nonzero()[0].tolist():
        span = slice(starts[index], starts[index + 1])
        some = columns[span].astype(np.intp)
        strengths = _strengths(relation, cells[span], roots[own[index]] * roots.take(some))
        sums[some] += np.float32(weights[index]) * strengths * (some != own[index])
    return sums


@kernel("int64 int64[:] int32[:] uint64[:] int64[:] float32[:] float64[:]", _plain_sparse_sum)
def sparse_sum(
    relation: int, starts: Indexes, columns: Indexes, cells: Cells, own: Indexes, roots: Floats, weights: Floats
) -> Floats:
    """The same for the first of some `Rows`, given as their parts."""
    sums = np.zeros(len(roots), np.float32)
    for index in range(len(weights)):
        weight = np.float32(weights[index])
        if weight:
            own_root = roots[own[index]]
            own_sum = sums[own[index]]
            for at in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):  # unsigned indexes are quicker
                column = np.uint32(columns[at])
                sums[column] += weight * _strength_of_cell(relation, cells[at], own_root * roots[column])
            sums[own[index]] = own_sum
    return sums
