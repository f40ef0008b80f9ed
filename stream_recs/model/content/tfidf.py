"""Weighs items' terms by TF-IDF, into sparse rows whose dot product is the items' likeness.

A term's weight is its field's weight times √ln((items + 1) / (items with the term + ½)), and rows have unit length.
Outside titles, a term that no other item has adds nothing to the length, so that unique codes do no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stream_recs.arrays import Indexes, Scores
from stream_recs.model.content.quantiles import BINS_PER_NUMBER, Hashes, Quantiles
from stream_recs.model.content.terms import TERM, Field

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FIELD_WEIGHTS = {Field.TITLE: 1.0, Field.TEXT: 0.5, Field.CATEGORY: 1.6, Field.LABEL: 1.0, Field.NUMBER: 1.3}
# A field with more terms than this weighs as much as if it had this many, so that it cannot drown the others.
FULL_FIELD = {Field.TITLE: 20, Field.TEXT: 16, Field.CATEGORY: 6, Field.LABEL: 4, Field.NUMBER: BINS_PER_NUMBER}
_BATCH = 10_000  # items weighed at once, which bounds the temporary arrays


@dataclass(frozen=True, slots=True)
class _Cells:
    """The terms of some items, in the items' order, with each number replaced by its bins."""

    rows: NDArray[np.intp]
    hashes: Hashes
    fields: NDArray[np.uint8]
    strengths: Scores


class TfIdf:
    """The statistics of a catalogue, given as each item's encoded terms. They stay fixed for items weighed later."""

    def __init__(self, catalogue: Sequence[bytes]) -> None:
        terms = np.frombuffer(b"".join(catalogue), TERM)
        numbers = terms[terms["field"] == Field.NUMBER]
        self._quantiles = Quantiles(numbers["hash"], numbers["value"])
        hashes = np.concatenate([self._cells(batch).hashes for batch in _batches(catalogue)])
        self._hashes, self._frequencies = np.unique(hashes, return_counts=True)
        self._item_count = max(sum(map(bool, catalogue)), 1)
        self._later_columns: dict[int, int] = {}

    @property
    def width(self) -> int:
        """How many columns there are so far. A term that the catalogue did not have adds one."""
        return len(self._hashes) + len(self._later_columns)

    def rows(self, items: Sequence[bytes]) -> list["csr_array[np.float32]"]:
        """A row for each item, in one or more matrices."""
        return [self._weigh(batch) for batch in _batches(items)]

    def _weigh(self, items: Sequence[bytes]) -> "csr_array[np.float32]":
        from scipy.sparse import csr_array  # slow to import, and only a catalogue needs it

        cells = self._cells(items)
        columns, frequencies = self._look_up(cells.hashes)
        weights = cells.strengths * np.sqrt(np.log((self._item_count + 1) / (frequencies + 0.5)))
        counted = (frequencies > 1) | (cells.fields == Field.TITLE) | (cells.fields == Field.CATEGORY)
        for field in Field:
            in_field = cells.fields == field
            sizes = np.bincount(cells.rows[in_field & counted], minlength=len(items))
            scales = FIELD_WEIGHTS[field] / np.sqrt(np.maximum(sizes / FULL_FIELD[field], 1))
            weights[in_field] *= scales[cells.rows[in_field]]
        lengths = np.sqrt(np.bincount(cells.rows, counted * weights**2, len(items)))
        lengths[lengths == 0] = 1
        weights /= lengths[cells.rows]
        starts = cells.rows.searchsorted(np.arange(len(items) + 1)).astype(np.int32)
        return csr_array((weights.astype(np.float32), columns, starts), shape=(len(items), self.width))

    def _cells(self, items: Sequence[bytes]) -> _Cells:
        terms = np.frombuffer(b"".join(items), TERM)
        rows = np.repeat(np.arange(len(items)), np.array([len(item) // TERM.itemsize for item in items], np.intp))
        is_number = terms["field"] == Field.NUMBER
        bins = self._quantiles.bins(terms["hash"][is_number], terms["value"][is_number])

        copies = np.where(is_number, BINS_PER_NUMBER, 1)
        is_bin = is_number.repeat(copies)
        hashes = terms["hash"].repeat(copies)
        hashes[is_bin] = bins.hashes.ravel()
        strengths = np.ones(len(hashes), np.float32)
        strengths[is_bin] = bins.strengths.ravel()
        return _Cells(rows.repeat(copies), hashes, terms["field"].repeat(copies), strengths)

    def _look_up(self, hashes: Hashes) -> tuple[Indexes, NDArray[np.intp]]:
        """Each term's column, and how many items have it. A term that the catalogue did not have counts as having 1."""
        distinct, indexes = np.unique(hashes, return_inverse=True)
        columns = self._hashes.searchsorted(distinct)
        found = self._hashes.searchsorted(distinct, "right") > columns
        frequencies = np.ones(len(distinct), np.intp)
        frequencies[found] = self._frequencies[columns[found]]
        for place in np.flatnonzero(~found):
            columns[place] = self._later_columns.setdefault(int(distinct[place]), self.width)
        return columns.astype(np.int32)[indexes], frequencies[indexes]


def _batches(items: Sequence[bytes]) -> list[Sequence[bytes]]:
    """At least one batch, even of no items."""
    return [items[start : start + _BATCH] for start in range(0, max(len(items), 1), _BATCH)]
