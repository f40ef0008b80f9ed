"""Arrays that are kept between calls, so that they need not be made anew."""

from collections.abc import Sequence

import numpy as np

from stream_recs.arrays import Array, Indexes, Integers
from stream_recs.arrays.grouping import offsets


class Growing:
    """An array that can be extended in time proportional to what is added."""

    def __init__(self, first: Array) -> None:
        self.array = first
        self._room = first  # `array` is the start of this

    def extend(self, more: Array) -> None:
        used = len(self.array)
        needed = used + len(more)
        if needed > len(self._room):
            self._room = np.empty((needed + needed // 2, *self.array.shape[1:]), self.array.dtype)
            self._room[:used] = self.array
        self._room[used:needed] = more
        self.array = self._room[:needed]

    def pad_to(self, length: int) -> None:
        """Adds zeros, if the array is shorter than `length`."""
        if length > len(self.array):
            self.extend(np.zeros((length - len(self.array), *self.array.shape[1:]), self.array.dtype))


class Renumberer:
    """Renumbers values from 0 with no gaps, in time that goes by how many are given and not by how large they are."""

    def __init__(self) -> None:
        self._index = np.empty(0, np.intp)

    def renumber(self, arrays: Sequence[Integers], limit: int) -> tuple[Integers, list[Indexes]]:
        """The distinct values, all below `limit`, in rising order; and each array as indexes among them."""
        values = np.concatenate(arrays, dtype=np.intp)
        if len(self._index) < limit:
            self._index = np.empty(2 * limit, np.intp)
        order = np.arange(len(values))
        self._index[values] = order  # of equal values, one writes last
        distinct = np.sort(values[self._index[values] == order])
        self._index[distinct] = np.arange(len(distinct))
        edges = offsets([len(array) for array in arrays])
        return distinct, np.split(self._index[values], edges[1:-1])
