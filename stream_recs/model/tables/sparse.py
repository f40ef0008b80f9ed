"""Sparse rows of cells, and changes to them in factored form.

A cell is one uint64 with two halves: a count in the low 32 bits and a sum in the high 32. Arithmetic wraps
around, so cells can be added and subtracted in any order, both halves at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from stream_recs.arrays import Cells, Counts, Indexes, Integers, Mask
from stream_recs.arrays.grouping import offsets, ranges, run_heads, sorted_order
from stream_recs.arrays.kernels import are_compiled, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WORTH_SCIPY = 100_000  # cells; it is quicker for each, but slow to import and to set up
_SIGNS = np.array([-1, 1])


def pack(count: Integers | int, total: Integers | int) -> Cells:
    return np.asarray(count + (np.asarray(total, np.int64) << 32), np.int64).view(np.uint64)


def signs(gone: int, come: int) -> Integers:
    """-1 for each entry that is gone, and then 1 for each that has come."""
    return _SIGNS.repeat([gone, come])


def unpack(cells: Cells) -> tuple[Counts, Integers]:
    """The counts and sums of finished cells, whose counts are never negative."""
    halves = cells.view(np.int32)
    return halves[0::2], halves[1::2]


@dataclass(frozen=True, slots=True)
class Rows:
    """Row r holds `cells[starts[r]:starts[r + 1]]` in the matching `columns`, which are in no particular order."""

    starts: Indexes
    columns: Indexes
    cells: Cells

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Counts:
        lengths: Counts = self.starts[1:] - self.starts[:-1]
        return lengths

    @property
    def row_of_cell(self) -> Indexes:
        return np.arange(len(self)).repeat(self.lengths)

    @classmethod
    def of(cls, row: Indexes, columns: Indexes, cells: Cells, size: int) -> Self:
        """`size` rows, from the row and column of each cell."""
        order = row.argsort(kind="stable")  # which is quick on a few sorted runs
        return cls(offsets(np.bincount(row, minlength=size)), columns[order].astype(np.int32), cells[order])

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.zeros(size + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.uint64))

    @classmethod
    def stack(cls, rows: Sequence[tuple[Indexes, Cells]]) -> Self:
        """Joins rows given as (columns, cells)."""
        if not rows:
            return cls.empty(0)
        columns, cells = zip(*rows, strict=True)
        return cls(offsets([len(part) for part in columns]), np.concatenate(columns), np.concatenate(cells))

    def row(self, index: int) -> tuple[Indexes, Cells]:
        start = self.starts[index]
        end = self.starts[index + 1]
        return self.columns[start:end], self.cells[start:end]

    def part(self, start: int, end: int) -> Self:
        first = self.starts[start]
        last = self.starts[end]
        return type(self)(self.starts[start : end + 1] - first, self.columns[first:last], self.cells[first:last])

    def spread(self, indexes: Indexes | Mask, size: int) -> Self:
        """`size` rows: these at some rising indexes, or at the marked ones, and empty rows between."""
        lengths = np.zeros(size, np.int64)
        lengths[indexes] = self.lengths
        return type(self)(offsets(lengths), self.columns, self.cells)

    def only(self, indexes: Indexes) -> Self:
        """The rows at some rising indexes. All other rows must be empty."""
        return type(self)(np.concatenate([self.starts[indexes], [len(self.cells)]]), self.columns, self.cells)

    def times(self, right: Self, width: int) -> Self:
        """The matrix product, `width` columns wide, with no cell that comes to zero."""
        product = self._matrix(len(right)) @ right._matrix(width)
        return type(self)(product.indptr, product.indices, product.data)

    def products(self, right: Self, width: int) -> Self:
        """The matrix product, in which a column may stand in a row more than once: few cells are not added up."""
        firsts = right.starts[self.columns]
        lengths = right.starts[self.columns + 1] - firsts
        edges = offsets(lengths)
        if edges[-1] > _WORTH_SCIPY:
            return self.times(right, width)
        taken = ranges(firsts, lengths)
        cells = right.cells.take(taken) * self.cells.repeat(lengths)
        return type(self)(edges[self.starts], right.columns.take(taken), cells)

    def plus(self, other: Self) -> Self:
        """The sum, with each column at most once in a row and no cell that comes to zero."""
        if are_compiled():
            return type(self)(*_merged(*self._parts(), *other._parts()))
        if len(self.cells) + len(other.cells) > _WORTH_SCIPY:
            width = int(max(self.columns.max(initial=0), other.columns.max(initial=0))) + 1
            total = self._matrix(width) + other._matrix(width)
            return type(self)(total.indptr, total.indices, total.data)
        columns = np.append(self.columns, other.columns)
        cells = np.append(self.cells, other.cells)
        row, columns, cells = _added_up(np.append(self.row_of_cell, other.row_of_cell), columns, cells)
        return type(self)(row.searchsorted(np.arange(len(self) + 1)), columns, cells)

    def transposed(self, width: int) -> Self:
        matrix = self._matrix(width).tocsc()
        return type(self)(matrix.indptr, matrix.indices, matrix.data)

    def _parts(self) -> tuple[Indexes, Indexes, Cells]:
        starts = np.ascontiguousarray(self.starts, np.int64)
        return starts, np.ascontiguousarray(self.columns, np.int32), np.ascontiguousarray(self.cells)

    def _matrix(self, width: int) -> "csr_array[np.uint64]":
        from scipy.sparse import csr_array  # slow to import, and most queries do without it

        return csr_array((self.cells, self.columns, self.starts.astype(np.int32, copy=False)), shape=(len(self), width))


@dataclass(frozen=True, slots=True)
class Delta:
    """A change to a table, as a sum of terms: term t adds the outer product of `left` row t and `right` row t.

    An event from a user with h items changes 2h cells, and a new user with h items h²; their terms hold
    about 2h numbers either way.
    """

    left: Rows  # its columns name rows of the table
    right: Rows

    @classmethod
    def of_cells(cls, row: Indexes, columns: Indexes, cells: Cells) -> Self:
        """The change that adds the given cells: one term for each row."""
        row, columns, cells = _added_up(row, columns, cells)
        heads = run_heads(row).nonzero()[0]
        left = Rows(np.arange(len(heads) + 1), row[heads], np.ones(len(heads), np.uint64))
        return cls(left, Rows(np.concatenate([heads, [len(row)]]), columns, cells))

    def where(self, kept: Mask) -> Self:
        """With only the marked cells of `left`, and the terms that still have any."""
        starts = offsets(kept)[self.left.starts]
        right = self.right
        terms = np.flatnonzero(starts[1:] > starts[:-1])
        left = Rows(starts, self.left.columns[kept], self.left.cells[kept]).only(terms)
        lengths = right.lengths[terms]
        taken = ranges(right.starts[terms], lengths)
        return type(self)(left, Rows(offsets(lengths), right.columns.take(taken), right.cells.take(taken)))


def _added_up(row: Indexes, columns: Indexes, cells: Cells) -> tuple[Indexes, Indexes, Cells]:
    """The rows, columns and sums of these cells, sorted by row and column, without sums that come to zero."""
    bits = int(columns.max(initial=0)).bit_length()
    key = np.left_shift(row, bits, dtype=np.int64) | columns
    order = sorted_order(key)
    key = key.take(order)
    heads = run_heads(key).nonzero()[0]
    sums = np.add.reduceat(cells.take(order), heads)
    kept = sums.nonzero()[0]
    key = key.take(heads.take(kept))
    cells = sums.take(kept)
    return key >> bits, (key & ((1 << bits) - 1)).astype(np.int32), cells


@kernel("int64[:] int32[:] uint64[:] int64[:] int32[:] uint64[:]")
def _merged(
    starts: Indexes, columns: Indexes, cells: Cells, other_starts: Indexes, other_columns: Indexes, other_cells: Cells
) -> tuple[Indexes, Indexes, Cells]:
    """`Rows.plus` as a loop, which needs no sorting."""
    all_columns = np.empty(len(columns) + len(other_columns), np.int32)
    sums = np.empty(len(all_columns), np.uint64)
    width = max(columns.max() if len(columns) else 0, other_columns.max() if len(other_columns) else 0) + 1
    place_of = np.full(width, -1, np.int32)
    new_starts = np.zeros(len(starts), np.int64)
    for row in range(len(starts) - 1):
        end = new_starts[row]
        for edges, own_columns, own_cells in ((starts, columns, cells), (other_starts, other_columns, other_cells)):
            for at in range(edges[row], edges[row + 1]):
                column = own_columns[at]
                if place_of[column] < 0:
                    place_of[column] = end
                    all_columns[end] = column
                    sums[end] = 0
                    end += 1
                sums[place_of[column]] += own_cells[at]
        kept = new_starts[row]
        for at in range(kept, end):
            place_of[all_columns[at]] = -1
            all_columns[kept] = all_columns[at]
            sums[kept] = sums[at]
            kept += sums[at] != 0
        new_starts[row + 1] = kept
    return new_starts, all_columns[: new_starts[-1]], sums[: new_starts[-1]]


class Expansion:
    """A delta made ready to be multiplied out, a few table rows at a time."""

    def __init__(self, delta: Delta, width: int, also: Indexes | Sequence[int] = ()) -> None:
        """`rows` are those that it changes, and any that are `also` wanted."""
        also = np.asarray(also, np.int64)
        weights = delta.left.transposed(max(delta.left.columns.max(initial=0), also.max(initial=0)) + 1)
        self.rows = np.union1d(np.flatnonzero(weights.lengths), also)
        self._weights = weights.only(self.rows)
        self._right = replace(delta.right, starts=delta.right.starts.astype(np.int32))
        self._width = width
        products = np.diff(offsets(delta.right.lengths[weights.columns])[self._weights.starts])
        self.most_cells = np.minimum(products, width).astype(np.int64)

    def change(self, start: int, end: int) -> Rows:
        """The change to `rows[start:end]`."""
        return self._weights.part(start, end).times(self._right, self._width)
