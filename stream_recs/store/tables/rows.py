"""Table rows in Redis. A row is a list of packed chunks of cells, whose sum is its value."""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from msgspec import json

from stream_recs.api.errors import StoreError
from stream_recs.arrays import Counts, Indexes, Integers, Mask
from stream_recs.arrays.grouping import offsets
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import LONG, SHORTLISTED, shortlist
from stream_recs.model.tables.sparse import Delta, Expansion, Rows
from stream_recs.store.connection.client import MOST_ARGUMENTS, Connection
from stream_recs.store.schema.keys import Keys
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.tables.cells import compressed, pack_rows, unpack_rows

_PAST_EVERY_ROW = 1 << 62
_STEPS_AHEAD = 2
_ROWS_PER_CALL = (MOST_ARGUMENTS - 20) // 4  # a written row takes a key, a chunk, and two for its shortlist
_CELLS_PER_CALL = 150_000
_ROW_OVERHEAD = 200  # in cells
_CHUNK_OVERHEAD = 8  # in cells, so that many tiny chunks are folded too


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a compaction has come. Rows before it hold the commits up to `position`, the rest do not."""

    token: str
    position: int
    backlog: int
    table: int
    row: int

    @classmethod
    def decode(cls, text: str) -> Self:
        token, *numbers = text.split()
        return cls(token, *map(int, numbers))

    def __str__(self) -> str:
        return f"{self.token} {self.position} {self.backlog} {self.table} {self.row}"

    def next_row(self, table: Table) -> int:
        """The first row of the table that the compaction has not passed."""
        index = list(Table).index(table)
        if index < self.table:
            return _PAST_EVERY_ROW
        return self.row if index == self.table else 0


@dataclass(frozen=True, slots=True)
class WriteGuard:
    """A write happens only if this field of `meta` is still `before`, and sets it to `after`."""

    field: str
    before: str
    after: str
    even_if_full: bool = False


class _Sizes(NamedTuple):
    """The sizes of some rows, in cells."""

    base: Counts  # when the row was last folded into one chunk
    tail: Counts  # what has been appended since


class _Step(NamedTuple):
    """One call of `write_rows.lua`."""

    rows: Indexes
    arguments: list[bytes | int]


class StoredTable:
    """One table's rows, as of one epoch: a read that finds another raises `StaleRead`."""

    def __init__(self, connection: Connection, keys: Keys, state: State, table: Table, width: int) -> None:
        self._connection = connection
        self._keys = keys
        self._state = state
        self._table = table
        self._width = width
        self._name = keys.table(state.generation, table)
        self._shortlists = f"{self._name}:short"

    def row_numbers(self) -> Indexes:
        return np.sort(np.array(list(self._connection.fields(self._name)), np.int64))

    def _sizes(self, rows: Indexes) -> _Sizes:
        sizes = [int(size or 0) for size in self._connection.field_values(self._name, rows.tolist())]
        return _Sizes(*np.divmod(np.array(sizes, np.int64), 1 << 32))

    def read(self, rows: Indexes, *, short: bool = False, added_up: bool = False) -> tuple[Rows, Integers]:
        """The rows, or their shortlists where they have one; and for each the last commit that it holds.

        Unless its chunks are `added_up`, a column may stand in a row more than once.
        """
        chunks: list[list[bytes]] = []
        positions = np.full(len(rows), self._state.compacted)
        for start, end in self._calls_to_read(rows, LONG if short else self._width):
            some = rows[start:end]
            keys = [self._keys.meta, self._shortlists, *self._row_keys(some)]
            shortlisted = some.tolist() if short else []
            (epoch, cursor), *chunks_by_row = self._connection.script("read_rows", keys, shortlisted)
            if (epoch or b"").decode() != self._state.epoch:
                raise StaleRead
            if cursor:
                cursor = Cursor.decode(cursor.decode())
                positions[start:end][some < cursor.next_row(self._table)] = cursor.position
            chunks += chunks_by_row
        if positions.max(initial=0) > self._state.position:
            raise StaleRead
        found = self._decode(chunks)
        if added_up and max(map(len, chunks), default=0) > 1:
            found = found.plus(Rows.empty(len(rows)))
        return found, positions

    def _calls_to_read(self, rows: Indexes, most_cells: int) -> list[tuple[int, int]]:
        """Ranges of the rows, each for one short call. Their sizes are looked up only if they could be large."""
        if len(rows) * most_cells <= 10 * _CELLS_PER_CALL:
            return [(at, at + _ROWS_PER_CALL) for at in range(0, max(len(rows), 1), _ROWS_PER_CALL)]
        base, tail = self._sizes(rows)
        return list(blocks(np.minimum(base + tail, most_cells) // 2))

    def add(
        self, delta: Delta, guard: Callable[[int], WriteGuard], first_row: int = 0, *, fold_all: bool = False
    ) -> None:
        """Adds the delta to the rows from `first_row` on, in order. `guard` is given each step's last row."""
        expansion = Expansion(delta, self._width)
        sizes = self._sizes(expansion.rows)
        may_fold = fold_all | _outgrown(sizes.base, sizes.tail + expansion.most_cells)
        cells = expansion.most_cells + np.where(may_fold, sizes.base + sizes.tail, 0)
        ranges = list(blocks(cells, int(expansion.rows.searchsorted(first_row))))
        for step in _ahead(partial(self._expanded_step, expansion, sizes, fold_all), ranges):
            self._write(step, guard)

    def drop(self, guard: Callable[[int], WriteGuard]) -> None:
        """Deletes every row. `guard` is given each step's last row."""
        rows = self.row_numbers()
        for start, end in blocks(np.zeros(len(rows), np.int64)):
            zeros = np.zeros(end - start, np.int64)
            self._write(self._step(rows[start:end], Rows.empty(end - start), zeros, zeros), guard)

    def _expanded_step(self, expansion: Expansion, sizes: _Sizes, fold_all: bool, start: int, end: int) -> _Step:
        """The step that changes `expansion.rows[start:end]`."""
        change = expansion.change(start, end)
        return self._step(expansion.rows[start:end], change, sizes.base[start:end], sizes.tail[start:end], fold_all)

    def _step(self, rows: Indexes, change: Rows, base: Counts, tail: Counts, fold_all: bool = False) -> _Step:
        """The step that appends a chunk to each row, or folds the change and the row's chunks into one."""
        tail = tail + np.where(change.lengths > 0, change.lengths + _CHUNK_OVERHEAD, 0)
        fold = fold_all | _outgrown(base, tail)
        change = self._plus_stored(change, rows, fold & (base > 0))
        size = np.where(fold, change.lengths.astype(np.int64) << 32, (base << 32) | tail)

        # By row: its number, its size, and whether to fold. Then the number and shortlist of each long row.
        header = json.encode([list(map(str, rows.tolist())), list(map(str, size.tolist())), fold.tolist()])
        chunks = pack_rows(change)
        if self._width > LONG:
            chunks = [compressed(chunk) for chunk in chunks]
        arguments: list[bytes | int] = [header, *chunks]
        if self._table in SHORTLISTED and self._width > LONG:
            is_long = np.where(fold, change.lengths, base + tail) > LONG
            arguments += self._shortlist_arguments(rows, change, is_long, fold)
        return _Step(rows, arguments)

    def _shortlist_arguments(self, rows: Indexes, change: Rows, is_long: Mask, is_whole: Mask) -> list[bytes | int]:
        """The number and new shortlist of each long row. `is_whole` marks the changes that hold all of their row."""
        if not is_long.any():
            return []
        changes = Rows.stack([change.row(at) for at in np.flatnonzero(is_long).tolist()])
        candidates = self._plus_stored(changes, rows[is_long], ~is_whole[is_long], short=True)
        shortlists = Rows.stack([shortlist(self._table, *candidates.row(at)) for at in range(len(candidates))])
        arguments: list[bytes | int] = []
        for row, chunk in zip(rows[is_long].tolist(), pack_rows(shortlists), strict=True):
            arguments += [row, chunk]
        return arguments

    def _write(self, step: _Step, guard_after: Callable[[int], WriteGuard]) -> None:
        rows, arguments = step
        guard = guard_after(int(rows[-1]))
        keys = [self._keys.meta, self._name, self._shortlists, *self._row_keys(rows)]
        check = [guard.field, guard.before, guard.after, secrets.token_hex(8)]
        if not self._connection.script("write_rows", keys, [*check, *arguments], even_if_full=guard.even_if_full):
            raise StaleRead

    def _plus_stored(self, change: Rows, rows: Indexes, which: Mask, *, short: bool = False) -> Rows:
        """The change to `rows`, with the stored cells of the marked ones added."""
        if not which.any():
            return change
        stored, _ = self.read(rows[which], short=short)
        return change.plus(stored.spread(which, len(rows)))

    def _row_keys(self, rows: Indexes) -> list[str]:
        return [f"{self._name}:{row}" for row in rows.tolist()]

    def _decode(self, chunks: list[list[bytes]]) -> Rows:
        try:
            rows = unpack_rows(chunks)
        except ValueError:
            raise self._damaged() from None
        if (rows.columns.view(np.uint32) >= self._width).any():
            raise self._damaged()
        return rows

    def _damaged(self) -> StoreError:
        return StoreError(f"the table {self._table} is damaged: `stream-recs rebuild` recomputes it")


def _outgrown(base: Counts, tail: Counts) -> Mask:
    """Marks the rows to fold. This keeps a row under 1.5 times its size, at a constant cost per added cell."""
    outgrown: Mask = (base == 0) | (tail > base // 2 + 8 * _CHUNK_OVERHEAD)
    return outgrown


def blocks(cells: Counts, start: int = 0) -> Iterator[tuple[int, int]]:
    """Cuts rows of these sizes into ranges that one short call to Redis can carry."""
    ends = offsets(cells + _ROW_OVERHEAD)
    while start < len(cells):
        end = max(start + 1, int(ends.searchsorted(ends[start] + _CELLS_PER_CALL, "right")) - 1)
        end = min(end, start + _ROWS_PER_CALL)
        yield start, end
        start = end


def _ahead(prepare: Callable[[int, int], _Step], ranges: Iterable[tuple[int, int]]) -> Iterator[_Step]:
    """The step for each range of rows. Other threads prepare the next ones while Redis takes this one."""
    with ThreadPoolExecutor(_STEPS_AHEAD, "ahead") as threads:
        coming: deque[Future[_Step]] = deque()
        for start, end in ranges:
            coming.append(threads.submit(prepare, start, end))
            if len(coming) > _STEPS_AHEAD:
                yield coming.popleft().result()
        for future in coming:
            yield future.result()
