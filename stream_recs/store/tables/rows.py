"""Table rows in Redis. A row is a list of packed chunks of cells, whose sum is its value."""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from msgspec import json

from stream_recs.api.errors import StoreError
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import offsets
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import LONG, SHORTLISTED, shortlist
from stream_recs.model.tables.sparse import Delta, Expansion, Rows
from stream_recs.store.connection.client import MOST_ARGUMENTS, Connection
from stream_recs.store.schema.keys import Keys
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.tables.cells import compressed, pack_rows, unpack_rows

_Step = tuple[Array, list[bytes | int]]  # some rows, and what `write_rows.lua` is told of them
_STEPS_AHEAD = 2
_ROWS_PER_CALL = (MOST_ARGUMENTS - 20) // 4  # a written row takes a key, a chunk, and two for its shortlist
_CELLS_PER_CALL = 400_000
_ROW_OVERHEAD = 200  # in cells
_CHUNK_OVERHEAD = 8  # in cells, so that many tiny chunks are folded too


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a run of settling has come. Rows before it hold the commits up to `position`, the rest do not."""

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
        """The first row of the table that the run has not passed."""
        index = list(Table).index(table)
        return self.row if index == self.table else 0 if index > self.table else 1 << 62


@dataclass(frozen=True, slots=True)
class Guard:
    """A write happens only if this field of `meta` is still `before`, and sets it to `after`."""

    field: str
    before: str
    after: str
    even_if_full: bool = False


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

    def row_numbers(self) -> Array:
        return np.sort(np.array(list(self._connection.fields(self._name)), np.int64))

    def _sizes(self, rows: Array) -> tuple[Array, Array]:
        """In cells: each row's size when it was last folded, and what has been added since."""
        sizes = [int(size or 0) for size in self._connection.field_values(self._name, rows.tolist())]
        return np.divmod(np.array(sizes, np.int64), 1 << 32)

    def read(self, rows: Array, *, short: bool = False, added_up: bool = False) -> tuple[Rows, Array]:
        """The rows, or their shortlists where they have one; and for each the last commit that it holds.

        Unless its chunks are `added_up`, a column may stand in a row more than once.
        """
        chunks: list[list[bytes]] = []
        positions = np.full(len(rows), self._state.compacted)
        if len(rows) * (LONG if short else self._width) <= 4 * _CELLS_PER_CALL:  # short enough with no need to ask
            calls = [(at, at + _ROWS_PER_CALL) for at in range(0, max(len(rows), 1), _ROWS_PER_CALL)]
        else:
            calls = list(blocks(np.minimum(sum(self._sizes(rows)), LONG if short else self._width) // 2))
        for start, end in calls:
            some = rows[start:end]
            keys = [self._keys.meta, self._shortlists, *self._row_keys(some)]
            (epoch, cursor), *theirs = self._connection.script("read_rows", keys, some.tolist() * short)
            if (epoch or b"").decode() != self._state.epoch:
                raise StaleRead
            if cursor:
                cursor = Cursor.decode(cursor.decode())
                positions[start:end][some < cursor.next_row(self._table)] = cursor.position
            chunks += theirs
        if positions.max(initial=0) > self._state.position:
            raise StaleRead
        found = self._decode(chunks)
        several = added_up and max(map(len, chunks), default=0) > 1
        return found.plus(Rows.empty(len(rows))) if several else found, positions

    def add(self, delta: Delta, guard: Callable[[int], Guard], first_row: int = 0, *, fold_all: bool = False) -> None:
        """Adds the delta to the rows from `first_row` on, in order. `guard` is given each step's last row."""
        expansion = Expansion(delta, self._width)
        base, tail = self._sizes(expansion.rows)
        cells = expansion.most_cells + (base + tail) * (fold_all | _outgrown(base, tail + expansion.most_cells))
        steps = list(blocks(cells, int(expansion.rows.searchsorted(first_row))))

        def prepared(start: int, end: int) -> _Step:
            some = slice(start, end)
            return self._step(expansion.rows[some], expansion.change(start, end), base[some], tail[some], fold_all)

        for step in _ahead(prepared, steps):
            self._write(step, guard)

    def drop(self, guard: Callable[[int], Guard]) -> None:
        rows = self.row_numbers()
        for start, end in blocks(np.zeros(len(rows), np.int64)):
            none = np.zeros(end - start, np.int64)
            self._write(self._step(rows[start:end], Rows.empty(end - start), none, none), guard)

    def _step(self, rows: Array, change: Rows, base: Array, tail: Array, fold_all: bool = False) -> _Step:
        """Appends a chunk to each row, or folds the change and the row's chunks into one."""
        tail = tail + (change.lengths > 0) * (change.lengths + _CHUNK_OVERHEAD)
        fold = fold_all | _outgrown(base, tail)
        change = self._plus_stored(change, rows, fold & (base > 0))
        size = np.where(fold, change.lengths.astype(np.int64) << 32, (base << 32) | tail)

        # By row: its number, its size, and whether to fold. Then the number and shortlist of each long row.
        header = json.encode([list(map(str, rows.tolist())), list(map(str, size.tolist())), fold.tolist()])
        chunks = pack_rows(change)
        arguments: list[bytes | int] = [header, *(chunks if self._width <= LONG else map(compressed, chunks))]
        if self._table in SHORTLISTED and (long := np.where(fold, change.lengths, base + tail) > LONG).any():
            theirs = Rows.stack(list(map(change.row, np.flatnonzero(long).tolist())))
            whole = self._plus_stored(theirs, rows[long], ~fold[long], short=True)
            cut = Rows.stack([shortlist(self._table, *whole.row(at)) for at in range(len(whole))])
            arguments += chain.from_iterable(zip(rows[long].tolist(), pack_rows(cut), strict=True))
        return rows, arguments

    def _write(self, step: _Step, guard_after: Callable[[int], Guard]) -> None:
        rows, arguments = step
        guard = guard_after(int(rows[-1]))
        keys = [self._keys.meta, self._name, self._shortlists, *self._row_keys(rows)]
        check = [guard.field, guard.before, guard.after, secrets.token_hex(8)]
        if not self._connection.script("write_rows", keys, [*check, *arguments], even_if_full=guard.even_if_full):
            raise StaleRead

    def _plus_stored(self, change: Rows, rows: Array, which: Array, *, short: bool = False) -> Rows:
        if not which.any():
            return change
        return change.plus(self.read(rows[which], short=short)[0].spread(which, len(rows)))

    def _row_keys(self, rows: Array) -> list[str]:
        return [f"{self._name}:{row}" for row in rows.tolist()]

    def _decode(self, chunks: list[list[bytes]]) -> Rows:
        try:
            rows = unpack_rows(chunks)
            if (rows.columns.view(np.uint32) >= self._width).any():
                raise ValueError
        except ValueError:
            raise StoreError(f"the table {self._table} is damaged: `stream-recs rebuild` recomputes it") from None
        return rows


def _outgrown(base: Array, tail: Array) -> Array:
    """Folding in proportion to growth keeps a row under 1.5 times its size, at a constant cost per added cell."""
    outgrown: Array = (base == 0) | (tail > base // 2 + 8 * _CHUNK_OVERHEAD)
    return outgrown


def blocks(cells: Array, start: int = 0) -> Iterator[tuple[int, int]]:
    """Cuts rows of these sizes into ranges that one short call to Redis can carry."""
    ends = offsets(cells + _ROW_OVERHEAD)
    while start < len(cells):
        end = max(start + 1, int(ends.searchsorted(ends[start] + _CELLS_PER_CALL, "right")) - 1)
        end = min(end, start + _ROWS_PER_CALL)
        yield start, end
        start = end


def _ahead(prepare: Callable[[int, int], _Step], steps: Iterable[tuple[int, int]]) -> Iterator[_Step]:
    """Other threads prepare the next steps while Redis takes this one."""
    with ThreadPoolExecutor(_STEPS_AHEAD, "ahead") as threads:
        coming: deque[Future[_Step]] = deque()
        for step in steps:
            coming.append(threads.submit(prepare, *step))
            if len(coming) > _STEPS_AHEAD:
                yield coming.popleft().result()
        yield from map(Future.result, coming)
