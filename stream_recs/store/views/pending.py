"""The journal as a reader holds it, ready to give any row's change since it was read."""

import numpy as np

from stream_recs.arrays import Indexes, Integers
from stream_recs.arrays.buffers import Growing
from stream_recs.arrays.kernels import are_compiled, kernel
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Rows
from stream_recs.store.tables import journal

_LOW_BITS = 0xFFFF


class Pending:
    """One table's journal terms. A mark is a length that this once had, and says how much of it a row holds."""

    def __init__(self, table: Table) -> None:
        self._table = table
        nothing = Rows.empty(0)
        self.unread: list[journal.Entry] = []  # until a query needs this table
        # The starts, columns and cells of the terms' right sides. The next three have an entry for each left cell.
        self.right = [Growing(nothing.starts.astype(np.int32)), Growing(nothing.columns), Growing(nothing.cells)]
        self.row = Growing(nothing.columns)
        self.weight = Growing(nothing.cells)
        self.term = Growing(nothing.columns)
        self._low_bits = Growing(np.empty(0, np.uint16))  # of `row`, until kernels are compiled
        self._chains: _Chains | None = None
        self.marks = Growing(np.zeros(1, np.int64))  # before the first commit, and after each

    def __len__(self) -> int:
        return len(self.row.array)

    def caught_up(self) -> "Pending":
        """Takes in the unread entries, and returns itself."""
        if not self.unread:
            return self
        entries = self.unread
        self.unread = []
        delta = journal.total(entries, self._table)
        self.marks.extend(len(self) + np.cumsum([journal.left_cells(entry, self._table) for entry in entries]))
        starts, columns, cells = self.right
        self.term.extend(delta.left.row_of_cell + len(starts.array) - 1)
        self.row.extend(delta.left.columns)
        self.weight.extend(delta.left.cells)
        starts.extend(delta.right.starts[1:] + len(cells.array))
        columns.extend(delta.right.columns)
        cells.extend(delta.right.cells)
        return self

    def change(self, rows: Indexes, marks: Integers, width: int) -> Rows | None:
        """What is to be added to each of `rows`, given their marks. A column may stand twice in a row."""
        found, indexes = self._terms_of(rows, marks)
        if not len(found):
            return None
        indexes = indexes.astype(np.min_scalar_type(len(rows)))  # NumPy sorts narrow numbers in linear time
        weights = Rows.of(indexes, self.term.array[found], self.weight.array[found], len(rows))
        return weights.products(Rows(*(part.array for part in self.right)), width)

    def _terms_of(self, rows: Indexes, marks: Integers) -> tuple[Indexes, Indexes]:
        """The left cells that the rows lack, and each one's index among `rows`."""
        first = int(marks.min(initial=len(self)))
        if first == len(self):
            return marks[:0], marks[:0]
        if are_compiled():
            self._chains = self._chains or _Chains()
            return self._chains.find(self.row.array, rows, marks)
        # A sieve on the low bits is far quicker than a search, and leaves few to search for.
        self._low_bits.extend(self.row.array[len(self._low_bits.array) :])
        sieve = np.zeros(_LOW_BITS + 1, bool)
        sieve[rows & _LOW_BITS] = True
        found = first + sieve.take(self._low_bits.array[first:]).nonzero()[0]
        found_rows = self.row.array[found]
        order = rows.argsort()
        indexes = order.take(rows[order].searchsorted(found_rows), mode="clip")
        wanted = ((rows[indexes] == found_rows) & (found >= marks[indexes])).nonzero()[0]
        return found[wanted], indexes[wanted]


class _Chains:
    """Links each left cell to the last one before it whose row has the same low bits, so no search reads them all."""

    def __init__(self) -> None:
        self._last = np.full(_LOW_BITS + 1, -1, np.int32)
        self._previous = Growing(np.empty(0, np.int32))

    def find(self, row_of_cell: Indexes, rows: Indexes, marks: Integers) -> tuple[Indexes, Indexes]:
        linked = len(self._previous.array)
        if linked < len(row_of_cell):
            self._previous.extend(_link(row_of_cell, linked, self._last))
        return _walk(row_of_cell, self._last, self._previous.array, rows.astype(np.int64), marks)


@kernel("int32[:] int64 &int32[:]")
def _link(row_of_cell: Indexes, start: int, last: Indexes) -> Indexes:
    previous = np.empty(len(row_of_cell) - start, np.int32)
    for cell in range(start, len(row_of_cell)):
        chain = row_of_cell[cell] & _LOW_BITS
        previous[cell - start] = last[chain]
        last[chain] = cell
    return previous


@kernel("int32[:] int32[:] int32[:] int64[:] int64[:]")
def _walk(
    row_of_cell: Indexes, last: Indexes, previous: Indexes, rows: Indexes, marks: Integers
) -> tuple[Indexes, Indexes]:
    cells = []
    indexes = []
    for index in range(len(rows)):
        cell = np.int64(last[rows[index] & _LOW_BITS])
        while cell >= marks[index]:
            if row_of_cell[cell] == rows[index]:
                cells.append(cell)
                indexes.append(index)
            cell = np.int64(previous[cell])
    return np.array(cells), np.array(indexes)
