"""One shard's view: the stored rows plus the journal, as of one commit, through a bounded cache."""

from dataclasses import replace

import numpy as np
from cachetools import LRUCache

from stream_recs.arrays import Array, Growing
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.rule import Rule
from stream_recs.model.shortlists import LONG, shortlist
from stream_recs.model.sparse import Rows
from stream_recs.model.tables import Table
from stream_recs.store import journal
from stream_recs.store.shard import Shard
from stream_recs.store.state import Moved, State
from stream_recs.store.view import View

CACHE_BYTES = 256 << 20


class _Cached:
    __slots__ = ("mark", "row", "size")

    def __init__(self, row: tuple[Array, Array], mark: int) -> None:
        self.row, self.mark = row, mark
        self.size = row[0].nbytes + row[1].nbytes + 500


class _Pending:
    """One table's journal terms. A mark is a length that this once had, and says how much of it a row holds."""

    def __init__(self, table: Table) -> None:
        self._table, nothing = table, Rows.empty(0)
        self.unread: list[journal.Entry] = []  # until a query needs this table
        self.right = [Growing(nothing.starts.astype(np.int32)), Growing(nothing.columns), Growing(nothing.cells)]
        self.row, self.weight, self.term = Growing(nothing.columns), Growing(nothing.cells), Growing(nothing.columns)
        self.low_bits = Growing(np.empty(0, np.uint16))
        self.marks = Growing(np.zeros(1, np.int64))  # before the first commit, and after each

    def __len__(self) -> int:
        return len(self.row.array)

    def caught_up(self) -> "_Pending":
        if not self.unread:
            return self
        entries, self.unread = self.unread, []
        delta = journal.total(entries, self._table)
        self.marks.extend(len(self) + np.cumsum([journal.left_cells(entry, self._table) for entry in entries]))
        starts, columns, cells = self.right
        self.term.extend(delta.left.row_of_cell + len(starts.array) - 1)
        self.row.extend(delta.left.columns)
        self.low_bits.extend(delta.left.columns)
        self.weight.extend(delta.left.cells)
        starts.extend(delta.right.starts[1:] + len(cells.array))
        columns.extend(delta.right.columns)
        cells.extend(delta.right.cells)
        return self

    def change(self, rows: Array, marks: Array, width: int) -> Rows | None:
        """What is to be added to each of `rows`, given their marks."""
        first = int(marks.min(initial=len(self)))
        if first == len(self):
            return None
        # A sieve on the low bits is far quicker than a search, and leaves few to search for.
        sieve, order = np.zeros(1 << 16, bool), np.argsort(rows)
        sieve[rows & 0xFFFF] = True
        found = first + np.flatnonzero(sieve.take(self.low_bits.array[first:]))
        places = order.take(rows[order].searchsorted(self.row.array[found]), mode="clip")
        wanted = (rows[places] == self.row.array[found]) & (found >= marks[places])
        found, places = found[wanted], places[wanted]
        if not len(found):
            return None
        weights = Rows.of(
            places.astype(np.min_scalar_type(len(rows))), self.term.array[found], self.weight.array[found], len(rows)
        )
        return weights.times(Rows(*(part.array for part in self.right)), width)


class ShardView(View):
    _pending: dict[Table, _Pending]

    def __init__(self, shard: Shard, first_rule: Rule, cache_bytes: int = CACHE_BYTES) -> None:
        super().__init__(shard, shard.items, first_rule)
        self.shard, self._cache_bytes = shard, cache_bytes
        self._first_times: tuple[object, Array] = None, np.empty(0)
        self._reset(State())

    def refresh(self, user: str | None = None) -> Profiles:
        loaded = self.shard.load([] if user is None else [key_of_user(user)])
        self.move_to(loaded.state)
        return loaded.profiles

    def other_profiles(self, user_numbers: Array) -> Profiles:
        profiles = self.shard.peek(self.shard.keys_of_numbers(user_numbers))
        return replace(profiles, facts=profiles.facts[profiles.facts.item < len(self.items)])

    def first_times(self) -> Array:
        if self._first_times[0] != (version := (self.state.first_events, len(self.items))):
            self._first_times = version, self.shard.items.first_times()
        return self._first_times[1]

    def move_to(self, state: State) -> None:
        """`state` is the one that the shard last loaded."""
        known = self.state
        if state.epoch != known.epoch or (state.position <= known.position and state.commit != known.commit):
            self._reset(state)
            known = self.state
        if state.position > known.position:
            shard, parent = self.shard, known.commit if known.position > known.settled else None
            try:
                entries = journal.read(shard.connection, shard.keys, known.position, state.position, parent)
            except Moved:
                self._reset(State())
                raise
            for pending in self._pending.values():
                pending.unread += entries
        if (state.commit, state.items) != (known.commit, known.items):
            self._derived = {}
        self.state = state

    def each_row(self, table: Table, rows: Array, *, short: bool = False) -> list[tuple[Array, Array]]:
        pending, width = self._pending[table].caught_up(), self.shard.width(self.state, table)
        short = short and width > LONG
        keys = [(table, short, row) for row in rows.tolist()]
        cached = list(map(self._cache.get, keys))
        if missing := [place for place, entry in enumerate(cached) if entry is None]:
            stored, marks = self._read(table, rows[missing], short=short)
            for at, place in enumerate(missing):
                cached[place] = self._keep(keys[place], stored.row(at), int(marks[at]))
        entries: list[_Cached] = cached  # type: ignore[assignment]

        change = pending.change(rows, np.array([entry.mark for entry in entries], np.int64), width)
        if change is not None and len(changed := np.flatnonzero(change.lengths)):
            change = Rows(np.append(change.starts[changed], len(change.cells)), change.columns, change.cells)
            total = Rows.stack([entries[place].row for place in changed]).plus(change, width)
            for at, place in enumerate(changed.tolist()):
                row = total.row(at)
                entries[place] = self._keep(
                    keys[place], shortlist(table, *row) if short and len(row[0]) > LONG else row, 0
                )
        mark = len(pending)
        for entry in entries:
            entry.mark = mark
        return [entry.row for entry in entries]

    def dense(self, table: Table, rows: tuple[int, ...]) -> Array:
        pending, width = self._pending[table].caught_up(), len(self.items)
        known, cells, mark = self._dense.get(table, ((), np.empty((0, 0), np.uint64), -1))
        if (known, mark) == (rows, len(pending)) and width <= cells.shape[1]:
            return cells[:, :width]
        numbers, marks = np.array(rows), np.full(len(rows), mark)
        if known != rows or width > cells.shape[1]:
            old, cells = cells, np.zeros((len(rows), width + width // 8), np.uint64)
            for place in np.flatnonzero(kept := np.isin(numbers, known)).tolist():
                cells[place, : old.shape[1]] = old[known.index(rows[place]), : cells.shape[1]]
            stored, marks[~kept] = self._read(table, numbers[~kept])
            cells[np.flatnonzero(~kept)[stored.row_of_cell], stored.columns] = stored.cells
        if (change := pending.change(numbers, marks, width)) is not None:
            cells[change.row_of_cell, change.columns] += change.cells
        self._dense[table] = rows, cells, len(pending)
        return cells[:, :width]

    def _read(self, table: Table, rows: Array, *, short: bool = False) -> tuple[Rows, Array]:
        """Stored rows, and how much of the pending journal each holds: some, while it is being settled."""
        stored, positions = self.shard.table(self.state, table).read(rows, short=short)
        return stored, self._pending[table].marks.array[positions - self.state.settled]

    def _keep(self, key: tuple[Table, bool, int], row: tuple[Array, Array], mark: int) -> _Cached:
        entry = _Cached((row[0].copy(), row[1].copy()), mark)
        if entry.size <= self._cache_bytes:
            self._cache[key] = entry
        return entry

    def _reset(self, state: State) -> None:
        self.state = State(epoch=state.epoch, settled=state.settled, position=state.settled)
        self._pending = {table: _Pending(table) for table in Table}
        self._derived = {}
        self._dense: dict[Table, tuple[tuple[int, ...], Array, int]] = {}
        self._cache: LRUCache[tuple[Table, bool, int], _Cached] = LRUCache(self._cache_bytes, lambda entry: entry.size)
