"""Small NumPy idioms that the whole package shares."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Array = NDArray[Any]

# Once glibc has freed a block this large, it reuses smaller ones. Until then it hands each temporary back to the
# kernel, and faulting the pages in again takes as long as the arithmetic.
np.empty(30 << 20, np.uint8)


def numbered(values: Sequence[object] | Array) -> tuple[list[Any], Array]:
    """The distinct values in order of appearance, and each value's place among them."""
    if isinstance(values, np.ndarray) and len(values) and not values.strides[0]:  # one value, broadcast
        return [values[0]], np.zeros(len(values), np.int64)
    places: defaultdict[object, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return list(places), codes


def digests_of(texts: Sequence[str] | Array) -> Array:
    """64 bits for each text. Stored data holds them, so they must stay as they are."""
    distinct, codes = numbered(texts)
    digests = (xxh3_64_intdigest(text.encode()) for text in distinct)
    return np.fromiter(digests, np.uint64, len(distinct)).view(np.int64).take(codes)


def mixed(first: Array, *others: Array | int) -> Array:
    """One digest of 64 bits for each row of some columns of whole numbers. It is 0 for a row of zeros."""
    digest = np.zeros(len(first), np.uint64)
    for column in (first, *others):
        digest ^= np.asarray(column, np.int64).view(np.uint64)
        digest *= np.uint64(0x9E37_79B9_7F4A_7C15)
        digest ^= digest >> np.uint64(29)
        digest *= np.uint64(0xBF58_476D_1CE4_E5B9)
        digest ^= digest >> np.uint64(32)
    return digest.view(np.int64)


def sorted_order(keys: Array) -> Array:
    """The places of keys that are not negative, in a stable order. Sorting numbers is far quicker than `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)) >> (63 - bits):
        return keys.argsort(kind="stable")
    both = np.left_shift(keys, bits, dtype=np.int64)
    both |= np.arange(len(keys))
    both.sort()
    both &= (1 << bits) - 1
    return both


def run_heads(keys: Array) -> Array:
    """Marks the first of each run of equal keys."""
    heads = np.empty(len(keys), bool)
    heads[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=heads[1:])
    return heads


def places_in_runs(heads: Array) -> Array:
    """0 at each head, then 1, 2, ... until the next."""
    places = np.arange(len(heads))
    return places - np.maximum.accumulate(places * heads)


def among(keys: Array, sorted_keys: Array) -> Array:
    """Marks the keys that are in `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    found: Array = sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys
    return found


def offsets(lengths: Array | Sequence[int]) -> Array:
    """Where each run starts, then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def ranges(starts: Array, lengths: Array) -> Array:
    """start, start + 1, ... for each start and length in turn."""
    edges = offsets(lengths)
    places: Array = (starts - edges[:-1]).repeat(lengths)
    places += np.arange(edges[-1])
    return places


def weighted_sum(rows: Array, weights: Array) -> Array:
    """Unlike a matrix product, this gives equal columns exactly equal sums."""
    total: Array = np.einsum("i,ij->j", weights.astype(rows.dtype, copy=False), rows)
    return total


class Growing:
    """An array that can be extended in time proportional to what is added."""

    def __init__(self, first: Array) -> None:
        self._room = self.array = first

    def extend(self, more: Array) -> None:
        used, needed = len(self.array), len(self.array) + len(more)
        if needed > len(self._room):
            self._room = np.empty(needed + needed // 2, self.array.dtype)
            self._room[:used] = self.array
        self._room[used:needed] = more
        self.array = self._room[:needed]


class Compactor:
    """Renumbers values from 0 with no gaps, in time that goes by how many are given and not by how large they are."""

    def __init__(self) -> None:
        self._place = np.empty(0, np.intp)

    def compact(self, arrays: Sequence[Array], limit: int) -> tuple[Array, list[Array]]:
        """The distinct values, all below `limit`, in rising order; and each array as places among them."""
        values = np.concatenate(arrays, dtype=np.intp)
        if len(self._place) < limit:
            self._place = np.empty(2 * limit, np.intp)
        self._place[values] = order = np.arange(len(values))
        distinct = np.sort(values[self._place[values] == order])
        self._place[distinct] = np.arange(len(distinct))
        return distinct, np.split(self._place[values], offsets(list(map(len, arrays)))[1:-1])
