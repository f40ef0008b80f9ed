"""Rows of a table as a reader keeps them. Each has a mark, which says how much of the journal it holds."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import compress, filterfalse

import numpy as np

from stream_recs.arrays import Cells, Counts, Indexes, Integers, ItemNumbers
from stream_recs.arrays.kernels import kernel
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Rows
from stream_recs.store.tables import journal

Key = tuple[Table, bool, int]  # the table, whether the row may be its shortlist, and its number
DENSE_ROWS_AT_ONCE = 64  # there is always room for this many
_ROW_OVERHEAD_BYTES = 500


class SparseRow:
    __slots__ = ("mark", "row", "size")

    def __init__(self, row: tuple[Indexes, Cells], mark: int) -> None:
        columns, cells = row
        self.row = (columns.copy(), cells.copy())
        self.mark = mark
        self.size = columns.nbytes + cells.nbytes + _ROW_OVERHEAD_BYTES


class SparseRows:
    """A cache of rows as columns and cells, from which the least recently used go first."""

    def __init__(self) -> None:
        self._rows: OrderedDict[Key, SparseRow] = OrderedDict()
        self._bytes = 0

    def find(self, keys: Sequence[Key]) -> list[SparseRow | None]:
        found = list(map(self._rows.get, keys))
        for key in compress(keys, found):
            self._rows.move_to_end(key)
        return found

    def keep(self, key: Key, row: tuple[Indexes, Cells], mark: int) -> None:
        new = SparseRow(row, mark)
        old = self._rows.get(key)
        self._rows[key] = new
        self._bytes += new.size - (old.size if old else 0)

    def trim(self, most_bytes: int) -> None:
        while self._rows and self._bytes > most_bytes:
            _, oldest = self._rows.popitem(last=False)
            self._bytes -= oldest.size


class DenseRows:
    """One matrix with a column for every item, so that one call takes any number of rows. Once full, it starts anew."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.slots: dict[int, int] = {}  # by row number, its index in `cells` and `marks`
        self.cells = np.empty((0, 0), np.uint64)
        self.marks = np.empty(0, np.int64)
        self._slot_of_item: Indexes | None = None  # `slots` as an array, with -1 for a row that is not here

    def find_items(self, items: ItemNumbers, width: int) -> Indexes | None:
        """The slots of these items' rows, if they are all here and wide enough."""
        slots = self._slots_by_item(width).take(items)
        return slots if width <= self.cells.shape[1] and -1 not in slots.tolist() else None

    def clear(self) -> None:
        self.slots = {}
        self._slot_of_item = None

    def make_room(self, rows: Sequence[int], width: int) -> list[int]:
        """Makes room for these rows, and returns those of them that are not here."""
        if width > self.cells.shape[1] or len(rows) > len(self.cells):
            self._enlarge(len(rows), width + width // 16 + 16)
        missing = list(filterfalse(self.slots.__contains__, rows))
        if len(self.slots) + len(missing) <= len(self.cells):
            return missing
        self.clear()
        return list(rows)

    def slots_of(self, rows: Sequence[int]) -> Indexes:
        return np.fromiter(map(self.slots.__getitem__, rows), np.int64, len(rows))

    def keep(self, numbers: Sequence[int], rows: Rows, marks: Integers) -> None:
        start = len(self.slots)
        end = start + len(numbers)
        self.slots.update(zip(numbers, range(start, end), strict=True))
        self._slot_of_item = None
        self.cells[start:end] = 0
        self.marks[start:end] = marks
        self.add(np.arange(start, end), rows)

    def add(self, slots: Indexes, rows: Rows) -> None:
        indexes = np.repeat(slots * self.cells.shape[1], rows.lengths) + rows.columns
        np.add.at(self.cells.ravel(), indexes, rows.cells)

    def follow(self, table: Table, entries: Sequence[journal.Entry], numbers: ItemNumbers, width: int) -> None:
        """Adds some commits to all the rows that are here. `numbers` has our number for each of their shard's items."""
        self.make_room([], width)
        if not self.slots:
            return
        left, right = journal.terms(entries, table)
        if not table.has_a_row_per_item:
            slots: Indexes = np.array([self.slots.get(row, -1) for row in left.columns.tolist()], np.int32)
        else:
            slots = self._slots_by_item(width).take(numbers.take(left.columns)).astype(np.int32)
        _add_terms(self.cells, left.lengths, slots, left.cells, right.lengths, numbers.take(right.columns), right.cells)

    def _slots_by_item(self, width: int) -> Indexes:
        if self._slot_of_item is None or len(self._slot_of_item) < width:
            self._slot_of_item = np.full(width, -1, np.int64)
            self._slot_of_item[list(self.slots)] = list(self.slots.values())
        return self._slot_of_item

    def _enlarge(self, rows: int, width: int) -> None:
        old = self.cells
        used = len(self.slots)
        width = max(width, self.cells.shape[1])
        rows = max(min(self._most_bytes // (old.itemsize * width), width), rows, DENSE_ROWS_AT_ONCE)
        if used > rows:
            self.clear()
            used = 0
        self.cells = np.zeros((rows, width), np.uint64)
        self.marks = np.resize(self.marks, rows)
        self.cells[:used, : old.shape[1]] = old[:used]


@kernel("&uint64[:,:] int32[:] int32[:] uint64[:] int32[:] int32[:] uint64[:]")
def _add_terms(
    cells: Cells,
    left_lengths: Counts,
    slots: Indexes,
    left_cells: Cells,
    right_lengths: Counts,
    columns: Indexes,
    right_cells: Cells,
) -> None:
    """Adds each term's outer product. Only compiled is it of use: other processes add to a row when they read it."""
    left_start = right_start = 0
    for term in range(len(left_lengths)):
        own_columns = columns[right_start : right_start + right_lengths[term]]
        own_cells = right_cells[right_start : right_start + right_lengths[term]]
        for left in range(left_start, left_start + left_lengths[term]):
            if slots[left] >= 0:
                row = cells[slots[left]]
                factor = left_cells[left]
                for at in range(len(own_columns)):
                    row[np.uint32(own_columns[at])] += factor * own_cells[at]
        left_start += left_lengths[term]
        right_start += right_lengths[term]
