"""How strongly two items are related, from their cell in a table; and sums of that over the rows of a user's items."""

from enum import IntEnum
from typing import Any

import numpy as np

from stream_recs.arrays import Cells, Floats, Indexes, Integers
from stream_recs.arrays.grouping import add_times, weighted_sum
from stream_recs.arrays.kernels import helper, kernel
from stream_recs.model.tables.sequences import WHOLE

_SHRINKAGE = np.float32(5)
_STEP = np.float32(1 / WHOLE)
_NOTHING = np.float32(0)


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
def _fill(strengths: Floats, relation: int, cells: Cells, own_root: float, roots: Floats) -> None:
    """The strength of each of some columns. Each loop is compiled to take eight cells at a time."""
    halves = cells.view(np.int32)
    if relation == Relation.COSINE.value:
        for at in range(len(roots)):
            low = np.float32(halves[2 * at])
            strengths[at] = _strength(Relation.COSINE.value, low, _NOTHING, own_root * roots[at])
    else:
        for at in range(len(roots)):
            low = np.float32(halves[2 * at])
            strengths[at] = _strength(relation, low, np.float32(halves[2 * at + 1]), own_root * roots[at])


def _strengths(relation: int, cells: Cells, expected: Floats) -> Floats:
    halves = cells.view(np.int32)
    low = halves[..., 0::2].astype(np.float32)
    high = _NOTHING if relation == Relation.COSINE else halves[..., 1::2].astype(np.float32)
    strengths: Floats = _strength(relation, low, high, expected)
    return strengths


def _plain_dense_sums(
    relations: Integers,
    weights: Floats,
    own: Indexes,
    roots: Floats,
    pairs: Cells,
    pair_rows: Indexes,
    sequences: Cells,
    sequence_rows: Indexes,
) -> Floats:
    sums = np.zeros((len(relations), len(roots)), np.float32)
    for relation in set(relations.tolist()):
        wanted = np.flatnonzero(relations == relation)
        used = np.flatnonzero(weights[wanted].any(axis=0))
        cells, rows = (pairs, pair_rows) if relation == Relation.COSINE else (sequences, sequence_rows)
        strengths = _strengths(relation, cells[rows[used], : len(roots)], roots[own[used], None] * roots)
        strengths[np.arange(len(used)), own[used]] = 0
        for index in wanted:
            sums[index] = weighted_sum(strengths, weights[index, used])
    return sums


@kernel("int64[:] float64[:,:] int64[:] float32[:] uint64[:,:] int64[:] uint64[:,:] int64[:]", _plain_dense_sums)
def dense_sums(
    relations: Integers,
    weights: Floats,
    own: Indexes,
    roots: Floats,
    pairs: Cells,
    pair_rows: Indexes,
    sequences: Cells,
    sequence_rows: Indexes,
) -> Floats:
    """For each relation and each column, the sum over some items' rows of the cell's strength times the row's weight.

    `weights` has a row for each relation. `own` has each item's column, which gets nothing from its own row, and
    `roots` the root of each column's raters. The items' rows stand in the two tables' cells at the given indexes.
    """
    sums = np.zeros((len(relations), len(roots)), np.float32)
    strengths = np.empty(len(roots), np.float32)
    for item in range(weights.shape[1]):
        relation = -1
        for index in range(len(relations)):
            weight = np.float32(weights[index, item])
            if weight and relation != relations[index]:
                relation = relations[index]
                row = pairs[pair_rows[item]] if relation == Relation.COSINE.value else sequences[sequence_rows[item]]
                _fill(strengths, relation, row, roots[own[item]], roots)
                strengths[own[item]] = 0
            if weight:
                add_times(sums[index], strengths, weight)
    return sums


def _plain_sparse_sums(
    relations: Integers, weights: Floats, own: Indexes, roots: Floats, starts: Indexes, columns: Indexes, cells: Cells
) -> Floats:
    sums = np.zeros((len(relations), len(roots)), np.float32)
    for relation in set(relations.tolist()):
        wanted = np.flatnonzero(relations == relation)
        for item in np.flatnonzero(weights[wanted].any(axis=0)).tolist():
            row = item if relation == Relation.COSINE else len(own) + item
            span = slice(starts[row], starts[row + 1])
            some = columns[span].astype(np.intp)
            strengths = _strengths(relation, cells[span], roots[own[item]] * roots.take(some)) * (some != own[item])
            for index in wanted[weights[wanted, item] != 0]:
                sums[index][some] += np.float32(weights[index, item]) * strengths
    return sums


@kernel("int64[:] float64[:,:] int64[:] float32[:] int64[:] int32[:] uint64[:]", _plain_sparse_sums)
def sparse_sums(
    relations: Integers, weights: Floats, own: Indexes, roots: Floats, starts: Indexes, columns: Indexes, cells: Cells
) -> Floats:
    """The same from the parts of some `Rows`: the items' rows of pairs, and then their rows of sequences."""
    sums = np.zeros((len(relations), len(roots)), np.float32)
    strengths = np.empty(len(roots), np.float32)
    some_roots = np.empty(len(roots), np.float32)
    for item in range(weights.shape[1]):
        relation = -1
        some = columns[:0]
        for index in range(len(relations)):
            weight = np.float32(weights[index, item])
            if weight and relation != relations[index]:
                relation = relations[index]
                row = item if relation == Relation.COSINE.value else len(own) + item
                some = columns[starts[row] : starts[row + 1]]
                for at in range(len(some)):
                    some_roots[at] = roots[np.uint32(some[at])]  # unsigned indexes are quicker
                _fill(
                    strengths, relation, cells[starts[row] : starts[row + 1]], roots[own[item]], some_roots[: len(some)]
                )
            if weight:
                own_sums = sums[index]
                own_sum = own_sums[own[item]]
                for at in range(len(some)):
                    own_sums[np.uint32(some[at])] += weight * strengths[at]
                own_sums[own[item]] = own_sum
    return sums
