"""The arithmetic that the item-item and user-user methods share."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from stream_recs.arrays import Counts, Floats, Indexes
from stream_recs.arrays.grouping import offsets, ranges, sorted_order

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
    cosine = np.divide(rows @ vector, np.sqrt(norms), out=np.full(len(norms), np.nan), where=norms > 0)
    return cosine.round(_DECIMALS), (ones @ known).astype(np.int64)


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
