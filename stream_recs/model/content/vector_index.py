"""Likeness by the vectors that items bring: their cosine, after the catalogue's mean vector is taken out.

A model's embeddings mostly point one way, so that without centring every pair of items would look alike.
Near vectors are found by SimHash (Charikar 2002): the signs of a vector's projections on random directions.
"""

from collections.abc import Sequence

import numpy as np

from stream_recs.arrays import ItemNumbers, Mask, Scores
from stream_recs.arrays.buffers import Growing

_SKETCH_WORDS = 4  # of 64 bits
_MEAN_SHRINKAGE = 10  # the mean of a few vectors says little, and taking it out whole would make them all unlike
_BATCH = 10_000


class VectorIndex:
    """The vectors of one length. Vectors of different lengths come from different models, and are never compared."""

    def __init__(self, dimensions: int) -> None:
        self._vectors = Growing(np.zeros((1, dimensions), np.float32))  # row 0 is for the items that have none
        self._row_of = Growing(np.empty(0, np.intp))
        self._present = Growing(np.empty(0, np.bool_))
        self._mean = np.zeros(dimensions, np.float32)
        self._lengths = Growing(np.ones(1, np.float32))  # by row, after centring
        self._sketches = [Growing(np.zeros(1, np.uint64)) for _ in range(_SKETCH_WORDS)]
        self._directions = np.random.default_rng(0).standard_normal((dimensions, 64 * _SKETCH_WORDS), np.float32)

    @property
    def present(self) -> Mask:
        """Marks the items that have a vector."""
        return self._present.array

    def grow(self, item_count: int) -> None:
        self._row_of.pad_to(item_count)
        self._present.pad_to(item_count)

    def holds(self, item: int, vector: Scores) -> bool:
        return bool(self.present[item]) and np.array_equal(self._vectors.array[self._row_of.array[item]], vector)

    def put(self, item: int, vector: Scores) -> None:
        """Stores a vector of unit length. `update` or `refit` must follow before the next query."""
        if self._row_of.array[item] == 0:
            self._row_of.array[item] = len(self._vectors.array)
            self._vectors.extend(vector[None])
            self._lengths.extend(np.ones(1, np.float32))
        self._vectors.array[self._row_of.array[item]] = vector
        self.present[item] = True

    def remove(self, item: int) -> None:
        self._vectors.array[self._row_of.array[item]] = 0
        self.present[item] = False

    def refit(self) -> None:
        total = self._vectors.array.sum(axis=0, dtype=np.float64)
        self._mean = (total / (self.present.sum() + _MEAN_SHRINKAGE)).astype(np.float32)
        items = np.flatnonzero(self.present)
        for start in range(0, len(items), _BATCH):
            self.update(items[start : start + _BATCH])

    def update(self, items: ItemNumbers) -> None:
        """Works out the lengths and sketches of those of the items that have a vector."""
        rows = self._row_of.array[items[self.present[items]]]
        centred = self._vectors.array[rows] - self._mean
        self._lengths.array[rows] = np.linalg.norm(centred, axis=1)
        words = np.packbits(centred @ self._directions > 0, axis=1).view(np.uint64)
        for place, sketch in enumerate(self._sketches):
            sketch.pad_to(len(self._vectors.array))
            sketch.array[rows] = words[:, place]

    def likeness(self, item: int, others: ItemNumbers) -> Scores:
        """From 0 to 1. It means nothing for an item that has no vector."""
        query = self._centred(np.array([item]))[0]
        rows = self._row_of.array[others]
        if len(rows) < len(self._vectors.array) // 4:
            products = self._vectors.array[rows] @ query
        else:
            products = (self._vectors.array @ query)[rows]
        cosines: Scores = (products - self._mean @ query) / self._lengths.array[rows]
        return cosines.clip(0, 1)

    def pairwise(self, items: ItemNumbers) -> Scores:
        centred = self._centred(items)
        return (centred @ centred.T).clip(0, 1)

    def candidates(self, item: int, among: Mask, count: int) -> ItemNumbers:
        """The `count` items whose sketches differ from the item's in the fewest bits."""
        distances = np.zeros(len(self._vectors.array), np.int16)
        for sketch in self._sketches:
            distances += np.bitwise_count(sketch.array ^ sketch.array[self._row_of.array[item]])
        items = np.flatnonzero(among & self.present)
        if len(items) <= count:
            return items
        distances = distances[self._row_of.array[items]]
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        return items[near[np.argsort(distances[near], kind="stable")[:count]]]

    def _centred(self, items: ItemNumbers) -> Scores:
        rows = self._row_of.array[items]
        return (self._vectors.array[rows] - self._mean) / self._lengths.array[rows, None]


def unit_vector(values: Sequence[float] | None) -> Scores | None:
    """The vector scaled to length 1, or None if it has no direction: missing, all zeros, or not finite."""
    if values is None:
        return None
    vector = np.asarray(values, np.float64)
    largest = np.abs(vector).max(initial=0)
    if not 0 < largest < np.inf:
        return None
    vector = vector / largest  # so that the squares cannot overflow
    return np.asarray(vector / np.linalg.norm(vector), np.float32)
