"""Turns numbers into soft bins of their quantiles, so that near numbers are alike whatever their scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Values = NDArray[np.float64]

_RESOLUTIONS = (4, 16)  # the coarse bins say cheap or dear, and the fine ones about the same price
BINS_PER_NUMBER = 2 * len(_RESOLUTIONS)


@dataclass(frozen=True, slots=True)
class Bins:
    """A row for each number, and a column for each of its bins."""

    hashes: Hashes
    strengths: Values


class Quantiles:
    """The catalogue's numbers, by the hash of their name."""

    def __init__(self, names: Hashes, values: Values) -> None:
        self._sorted = np.sort(_keys(names, values))
        self._names = np.sort(names)

    def of(self, names: Hashes, values: Values) -> Values:
        """The share of each name's numbers that are below the value, with equal ones counting half."""
        first = self._names.searchsorted(names, "left")
        count = self._names.searchsorted(names, "right") - first
        keys = _keys(names, values)
        rank = (self._sorted.searchsorted(keys, "left") + self._sorted.searchsorted(keys, "right")) / 2 - first
        return np.where(count > 0, rank / np.maximum(count, 1), 0.5)

    def bins(self, names: Hashes, values: Values) -> Bins:
        """At each resolution, the two bins on either side of each number. The squares of their strengths sum to 1."""
        quantiles = self.of(names, values)
        hashes = []
        strengths = []
        first_bin = 0
        for resolution in _RESOLUTIONS:
            position = quantiles * resolution
            lower = np.minimum(position.astype(np.uint32), resolution - 1)
            hashes += [names + first_bin + lower, names + first_bin + lower + 1]
            strengths += [np.sqrt(lower + 1 - position), np.sqrt(position - lower)]
            first_bin += resolution + 1
        return Bins(np.column_stack(hashes), np.column_stack(strengths))


def _keys(names: Hashes, values: Values) -> NDArray[np.complex128]:
    """Keys that sort by name and then by value, which is how NumPy sorts complex numbers."""
    return np.asarray(names + 1j * values, np.complex128)
