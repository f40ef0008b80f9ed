"""Likeness by terms: each item's TF-IDF row, and an inverted index from terms to items."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from stream_recs.arrays import Indexes, ItemNumbers, Mask, Scores
from stream_recs.arrays.buffers import Growing
from stream_recs.model.content.tfidf import TfIdf

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class TermIndex:
    """Built from each item's encoded terms. A changed item gets a new row at the end, and its old row lies unused."""

    def __init__(self, catalogue: Sequence[bytes]) -> None:
        self._tfidf = TfIdf(catalogue)
        self._weights = Growing(np.empty(0, np.float32))
        self._columns = Growing(np.empty(0, np.int32))
        self._starts = Growing(np.zeros(2, np.int32))  # row 0 is empty, for the items that have no row
        self._row_of = Growing(np.arange(1, len(catalogue) + 1, dtype=np.intp))
        self._matrix = self._append(catalogue)

        by_term = self._matrix.tocsc()
        self._posting_starts = by_term.indptr
        self._postings = by_term.indices - 1  # from rows to items
        self._later_postings: defaultdict[int, list[int]] = defaultdict(list)

    def grow(self, item_count: int) -> None:
        self._row_of.pad_to(item_count)

    def put(self, changed: Mapping[int, bytes]) -> None:
        first_row = self._matrix.shape[0]
        self._matrix = self._append(list(changed.values()))
        for row, item in enumerate(changed, first_row):
            self._row_of.array[item] = row
            for column in self._row(item)[0].tolist():
                self._later_postings[column].append(item)

    def has_terms(self, items: ItemNumbers) -> Mask:
        rows = self._row_of.array[items]
        has_any: Mask = self._starts.array[rows + 1] > self._starts.array[rows]
        return has_any

    def likeness(self, item: int, others: ItemNumbers) -> Scores:
        columns, weights = self._row(item)
        query = np.zeros(self._matrix.shape[1], np.float32)
        query[columns] = weights
        rows = self._row_of.array[others]
        if len(rows) < self._matrix.shape[0] // 4:
            return np.minimum(self._matrix[rows] @ query, np.float32(1))
        return np.minimum((self._matrix @ query)[rows], np.float32(1))

    def pairwise(self, items: ItemNumbers) -> Scores:
        """The likeness of each of a few items to each other one."""
        rows = self._row_of.array[items]
        starts = self._starts.array[rows]
        sizes = self._starts.array[rows + 1] - starts
        cells = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        distinct, indexes = np.unique(self._columns.array[cells], return_inverse=True)
        dense = np.zeros((len(items), len(distinct)), np.float32)
        dense[np.arange(len(items)).repeat(sizes), indexes] = self._weights.array[cells]
        return (dense @ dense.T).clip(0, 1)

    def candidates(self, item: int, among: Mask, count: int) -> ItemNumbers:
        """Up to `count` items that share the item's rarest and weightiest terms. Some may come more than once."""
        columns, weights = self._row(item)
        postings = [self._items_with(column) for column in columns.tolist()]
        gain_per_item = weights**2 / [len(holders) for holders in postings]
        found = [np.empty(0, np.intp)]
        for place in np.argsort(-gain_per_item, kind="stable"):
            holders = postings[place]
            found.append(holders[among.take(holders)][-count:].astype(np.intp))
            count -= len(found[-1])
            if count == 0:
                break
        return np.concatenate(found)

    def _items_with(self, column: int) -> Indexes:
        holders = self._postings[:0]
        if column + 1 < len(self._posting_starts):
            holders = self._postings[self._posting_starts[column] : self._posting_starts[column + 1]]
        if column in self._later_postings:
            return np.concatenate([holders, np.array(self._later_postings[column], np.int32)])
        return holders

    def _row(self, item: int) -> tuple[Indexes, Scores]:
        row = self._row_of.array[item]
        cells = slice(self._starts.array[row], self._starts.array[row + 1])
        return self._columns.array[cells], self._weights.array[cells]

    def _append(self, items: Sequence[bytes]) -> "csr_array[np.float32]":
        """Adds a row for each item, and returns a view of all rows."""
        from scipy.sparse import csr_array  # slow to import, and only a catalogue needs it

        for rows in self._tfidf.rows(items):
            self._starts.extend(rows.indptr[1:] + self._starts.array[-1])
            self._columns.extend(rows.indices)
            self._weights.extend(rows.data)
        shape = (len(self._starts.array) - 1, self._tfidf.width)
        return csr_array((self._weights.array, self._columns.array, self._starts.array), shape=shape)
