"""The arithmetic that the item-item and user-user methods share."""

from typing import TYPE_CHECKING

import numpy as np

from stream_recs.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_DECIMALS = 12  # so that a cosine of exactly 0 or 1 comes out as that
_RANK_BITS, _WEIGHT_BITS = 14, 24


def cosines(rows: "csr_array[np.float64] | csc_array[np.float64]", vector: Array, known: Array) -> tuple[Array, Array]:
    """The cosine of each row with a vector, over the cells that both have, and how many those are.

    The vector is 0 where it is not `known`. A cosine is NaN where there is no common cell, or a norm is 0.
    """
    ones, squares = (
        type(rows)((values, rows.indices, rows.indptr), rows.shape) for values in (np.ones(rows.nnz), rows.data**2)
    )
    norms = (ones @ vector**2) * (squares @ known)
    cosine = np.divide(rows @ vector, np.sqrt(norms), out=np.full(len(norms), np.nan), where=norms > 0)
    return cosine.round(_DECIMALS), (ones @ known).astype(np.int64)


def shrunk(similarity: Array, overlap: Array, shrinkage: float) -> Array:
    counts = np.arange(overlap.max(initial=0) + 1)
    weight: Array = (counts / np.maximum(counts + shrinkage, 1)).take(overlap)
    weight *= similarity
    return weight


def strongest(target: Array, weight: Array, rank: Array, k: int) -> Array:
    """Marks, for each target, the k entries of the largest |weight|, which is at most 1. Ties go to the lower rank."""
    counts = np.bincount(target := target.astype(np.int64))
    if counts.max(initial=0) <= k:
        return np.ones(len(target), bool)
    # One sort of plain numbers is many times quicker than a sort by three keys.
    key = target << (_WEIGHT_BITS + _RANK_BITS)
    key |= ((1 - np.abs(weight)) * (2**_WEIGHT_BITS - 1)).astype(np.int64) << _RANK_BITS
    key |= rank
    last = np.sort(key)[counts.cumsum() - np.maximum(counts - k, 0) - 1]
    chosen: Array = key <= last.take(target)
    return chosen


def weighted_means(target: Array, weight: Array, value: Array, width: int) -> tuple[Array, Array]:
    """For each target, Σ weight·value / Σ |weight|, or NaN; and how many entries it has."""
    total, weights = np.bincount(target, weight * value, width), np.bincount(target, np.abs(weight), width)
    return np.divide(total, weights, out=np.full(width, np.nan), where=weights > 0), np.bincount(
        target, minlength=width
    )
