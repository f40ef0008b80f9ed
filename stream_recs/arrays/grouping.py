"""Numbering, sorting and summing columns, with no Python loop over their rows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, TypeVar

import numpy as np

from stream_recs.arrays import Array, Cells, Counts, Floats, Indexes, Integers, Mask, Scores
from stream_recs.arrays.kernels import compiled_as, helper, kernel

Numbers = TypeVar("Numbers", Floats, Cells)
_WORTH_FINDING_RUNS = 300  # values
_LOWEST = np.iinfo(np.int64).min


def numbered(values: Sequence[object] | Array) -> tuple[list[Any], Indexes]:
    """The distinct values in order of appearance, and each value's index among them."""
    if isinstance(values, np.ndarray) and len(values) and not values.strides[0]:  # one value, broadcast
        return [values[0]], np.zeros(len(values), np.int64)
    if isinstance(values, np.ndarray) and len(values) > _WORTH_FINDING_RUNS and values.dtype == object:
        heads = run_heads(np.frombuffer(values.tobytes(), np.intp))  # by the objects' addresses
        if 2 * np.count_nonzero(heads) < len(values):
            distinct, codes = numbered(values[heads].tolist())
            return distinct, codes.take(heads.cumsum() - 1)
    indexes: defaultdict[object, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(indexes.__getitem__, values), np.int64, len(values))
    return list(indexes), codes


def sorted_order(keys: Integers) -> Indexes:
    """A stable `argsort` of keys that are not negative. It sorts them with their indexes packed, which is quicker."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)) >> (63 - bits):
        return keys.argsort(kind="stable")
    both = np.left_shift(keys, bits, dtype=np.int64)
    both |= np.arange(len(keys))
    both.sort()
    both &= (1 << bits) - 1
    return both


@helper
def run_heads(keys: Array) -> Mask:
    """Marks the first of each run of equal keys."""
    heads = np.empty(len(keys), np.bool_)
    heads[:1] = True
    np.not_equal(keys[1:], keys[:-1], heads[1:])
    return heads


def _maxima_by_loop(group: Indexes, values: Integers, groups: int) -> Integers:
    maxima = np.full(groups, _LOWEST)
    for index in range(len(values)):
        maxima[group[index]] = max(maxima[group[index]], values[index])
    return maxima


@compiled_as(_maxima_by_loop)
def maxima_by(group: Indexes, values: Integers, groups: int) -> Integers:
    """The highest value of each group."""
    maxima = np.full(groups, _LOWEST)
    np.maximum.at(maxima, group, values)
    return maxima


def indexes_in_runs(heads: Mask) -> Indexes:
    """0 at each head, then 1, 2, ... until the next."""
    indexes = np.arange(len(heads))
    return indexes - np.maximum.accumulate(indexes * heads)


def among(keys: Array, sorted_keys: Array) -> Mask:
    """Marks the keys that are in `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    found: Mask = sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys
    return found


def offsets(lengths: Counts | Mask | Sequence[int]) -> Indexes:
    """Where each run starts, then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def ranges(starts: Indexes, lengths: Counts) -> Indexes:
    """start, start + 1, ... for each start and length in turn."""
    edges = offsets(lengths)
    indexes: Indexes = (starts - edges[:-1]).repeat(lengths)
    indexes += np.arange(edges[-1])
    return indexes


def weighted_sum(rows: Numbers, weights: Array) -> Numbers:
    """The sum of each row times its weight. Unlike a matrix product, it gives equal columns exactly equal sums."""
    total: Numbers = np.einsum("i,ij->j", weights.astype(rows.dtype, copy=False), rows)
    return total


def top_indexes(scores: Scores, count: int) -> Indexes:
    """The indexes of the `count` highest scores above 0, best first. Of equal scores, the earlier wins."""
    indexes = np.flatnonzero(scores > 0)
    indexes = indexes[leading(scores[indexes], count)]
    return indexes[np.argsort(-scores[indexes], kind="stable")[:count]]


def _plain_renumbered(values: Integers, limit: int) -> tuple[Integers, Indexes]:
    is_given = np.zeros(limit, bool)
    is_given[values.astype(np.intp)] = True
    distinct = np.flatnonzero(is_given)
    index = np.full(limit, -1, np.int32)
    index[distinct] = np.arange(len(distinct))
    return distinct, index


@kernel("int32[:] int64", _plain_renumbered)
def renumbered(values: Integers, limit: int) -> tuple[Integers, Indexes]:
    """The distinct values in rising order; and for each number below `limit`, its index among them or else -1."""
    is_given = np.zeros(limit, np.uint8)
    for value in values:
        is_given[np.uint32(value)] = 1
    distinct = np.empty(min(limit, len(values)) + 1, np.int64)
    index = np.empty(limit, np.int32)
    found = 0
    for value in range(limit):
        index[value] = (found + 1) * is_given[value] - 1
        distinct[np.uint32(found)] = value
        found += is_given[value]
    return distinct[:found], index


def _highest_by_loop(is_wanted: Mask, values: Integers, count: int) -> Indexes:
    best = np.empty(count + 1, np.int64)
    found = 0
    for index in range(len(values)):
        if is_wanted[index]:
            place = found
            while place and values[index] > values[best[place - 1]]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = index
            found = min(found + 1, count)
    return best[:found]


@compiled_as(_highest_by_loop)
def highest(is_wanted: Mask, values: Integers, count: int) -> Indexes:
    """Of the marked indexes, the few with the highest values, in falling order. Of equal values, the earlier wins."""
    indexes = is_wanted.nonzero()[0]
    return indexes.take((-values.take(indexes)).argsort(kind="stable")[:count])


def leading(scores: Scores, count: int) -> Indexes:
    """In rising order, the indexes of the `count` highest scores and of any that tie with the last."""
    if len(scores) <= count:
        return np.arange(len(scores))
    parted = scores.copy()
    parted.partition(-count)
    leaders: Indexes = (scores >= parted[-count]).nonzero()[0]
    return leaders


def _largest_by_loop(values: Floats) -> float:
    bits = np.int32(0)
    for value in values.view(np.int32):  # these rise with the values, and can be compared eight at a time
        bits = max(bits, value)
    return np.array([bits], np.int32).view(np.float32)[0]  # type: ignore[no-any-return]


@compiled_as(_largest_by_loop)
def largest(values: Floats) -> float:
    """Of some float32 values and 0."""
    return float(values.max(initial=0))


def _add_times_by_loop(sums: Floats, values: Floats, weight: np.float32) -> None:
    for index in range(len(values)):
        sums[index] += weight * values[index]


@compiled_as(_add_times_by_loop)
def add_times(sums: Floats, values: Floats, weight: np.float32) -> None:
    """Adds the values, times the weight, to the first of the sums."""
    sums[: len(values)] += weight * values
