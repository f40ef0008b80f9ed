"""What a query sees: the stored rows plus the journal, as of one commit, through a bounded cache."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache

from stream_recs.arrays import Array, Growing
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.rule import Rule
from stream_recs.model.sparse import Delta, Rows
from stream_recs.model.tables import Table
from stream_recs.store import journal
from stream_recs.store.shard import Shard
from stream_recs.store.state import Moved, State

CACHE_BYTES = 256 << 20
LAG_SECONDS = 30
_ALWAYS_FRESH_EVENTS = 10_000  # past this many, a lagging cache may also miss up to 1% of the events
T = TypeVar("T")


class _Cached:
    __slots__ = ("mark", "row", "size")

    def __init__(self, row: tuple[Array, Array], mark: int) -> None:
        self.row, self.mark = row, mark
        self.size = row[0].nbytes + row[1].nbytes + 500


class _Pending:
    """One table's journal terms. A mark is a length that this once had, and says how much of it a row holds."""

    def __init__(self) -> None:
        nothing = Rows.empty(0)
        self.right = [Growing(nothing.starts), Growing(nothing.columns), Growing(nothing.cells)]
        self.row, self.weight, self.term = Growing(nothing.columns), Growing(nothing.cells), Growing(nothing.columns)
        self.low_bits = Growing(np.empty(0, np.uint16))
        self.marks = Growing(np.zeros(1, np.int64))  # before the first commit, and after each

    def __len__(self) -> int:
        return len(self.row.array)

    def extend(self, delta: Delta, commit_lengths: Sequence[int]) -> None:
        self.marks.extend(len(self) + np.cumsum(commit_lengths))
        starts, columns, cells = self.right
        self.term.extend(delta.left.row_of_cell + len(starts.array) - 1)
        self.row.extend(delta.left.columns)
        self.low_bits.extend(delta.left.columns)
        self.weight.extend(delta.left.cells)
        starts.extend(delta.right.starts[1:] + len(cells.array))
        columns.extend(delta.right.columns)
        cells.extend(delta.right.cells)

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
        weights = Rows.of(places, self.term.array[found], self.weight.array[found], len(rows))
        return weights.times(Rows(*(part.array for part in self.right)), width)


class View:
    """For one thread at a time. Any read may raise `Moved`: refresh, and start the query again."""

    state: State
    _derived: dict[object, Any]
    _pending: dict[Table, _Pending]

    def __init__(self, shard: Shard, first_rule: Rule) -> None:
        """`first_rule` serves until one is stored."""
        self.shard, self.items, self._first_rule = shard, shard.items, first_rule
        self._lagging: dict[object, tuple[Any, State, float]] = {}
        self._reset(State())

    def refresh(self, users: Sequence[str] = ()) -> Profiles:
        """Moves to the last commit, and returns the users' profiles as of it."""
        loaded = self.shard.load(list(map(key_of_user, users)))
        self.move_to(loaded.state)
        return loaded.profiles

    def other_profiles(self, user_numbers: Array) -> Profiles:
        """These may be newer than the view, and then lack the items that it does not know yet."""
        profiles = self.shard.peek(self.shard.keys_of_numbers(user_numbers))
        return replace(profiles, facts=profiles.facts[profiles.facts.item < len(self.items)])

    @property
    def rule(self) -> Rule:
        return self.state.stored_rule or self._first_rule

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
            for table, delta in journal.total(entries).items():
                self._pending[table].extend(delta, [journal.left_cells(entry, table) for entry in entries])
        if state.commit != known.commit:
            self._derived = {}
        self.state = state

    def rows(self, table: Table, rows: Array) -> Rows:
        """The distinct `rows` of a table, exact as of the last refresh."""
        return Rows.stack(self.each_row(table, rows))

    def each_row(self, table: Table, rows: Array) -> list[tuple[Array, Array]]:
        """The same as (columns, cells) for each row, with no copying."""
        numbers, pending, width = rows.tolist(), self._pending[table], self.shard.width(self.state, table)
        cached = [self._cache.get((table, row)) for row in numbers]
        if missing := [place for place, entry in enumerate(cached) if entry is None]:
            stored, marks = self._read(table, rows[missing])
            for at, place in enumerate(missing):
                cached[place] = self._keep(table, numbers[place], stored.row(at), int(marks[at]))
        entries: list[_Cached] = cached  # type: ignore[assignment]

        change = pending.change(rows, np.array([entry.mark for entry in entries], np.int64), width)
        if change is not None and len(changed := np.flatnonzero(change.lengths)):
            change = Rows(np.append(change.starts[changed], len(change.cells)), change.columns, change.cells)
            total = Rows.stack([entries[place].row for place in changed]).plus(change, width)
            for at, place in enumerate(changed.tolist()):
                entries[place] = self._keep(table, numbers[place], total.row(at), 0)
        for entry in entries:
            entry.mark = len(pending)
        return [entry.row for entry in entries]

    def dense(self, table: Table, row: int) -> Array:
        """One row with a cell for every item. It is kept whole, and must not be changed."""
        pending, rows = self._pending[table], np.array([row])
        if (table, row) in self._dense:
            cells, mark = self._dense[table, row]
        else:
            stored, (mark,) = self._read(table, rows)
            cells = np.zeros(len(self.items), np.uint64)
            cells[stored.columns] = stored.cells
        if len(cells) < len(self.items):
            cells = np.append(cells, np.zeros(len(self.items) - len(cells), np.uint64))
        if (change := pending.change(rows, np.array([mark]), len(self.items))) is not None:
            cells[change.columns] += change.cells
        self._dense[table, row] = cells, len(pending)
        return cells[: len(self.items)]

    def derived(self, derive: Callable[["View"], T]) -> T:
        """What `derive` makes of the tables, worked out once for each commit."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        found: T = self._derived[derive]
        return found

    def lagging(self, make: Callable[["View"], T]) -> T:
        """A cache for what is too dear to work out for each commit. It is made anew once it is too far behind."""
        now, state = time.monotonic(), self.state
        if make in self._lagging:
            found, then, made = self._lagging[make]
            few_events = 0 < 100 * (state.events - then.events) <= then.events - _ALWAYS_FRESH_EVENTS
            unchanged = state.commit == then.commit or (few_events and now - made < LAG_SECONDS)
            if unchanged and (state.generation, state.rule) == (then.generation, then.rule):
                return cast(T, found)
        self._lagging[make] = (fresh := make(self)), state, now
        return fresh

    def _read(self, table: Table, rows: Array) -> tuple[Rows, Array]:
        """Stored rows, and how much of the pending journal each holds: some, while it is being settled."""
        stored, positions = self.shard.table(self.state, table).read(rows)
        return stored, self._pending[table].marks.array[positions - self.state.settled]

    def _keep(self, table: Table, number: int, row: tuple[Array, Array], mark: int) -> _Cached:
        entry = self._cache[table, number] = _Cached((row[0].copy(), row[1].copy()), mark)
        return entry

    def _reset(self, state: State) -> None:
        self.state = State(epoch=state.epoch, settled=state.settled, position=state.settled)
        self._pending = {table: _Pending() for table in Table}
        self._derived = {}
        self._dense: dict[tuple[Table, int], tuple[Array, int]] = {}
        self._cache: LRUCache[tuple[Table, int], _Cached] = LRUCache(CACHE_BYTES, lambda entry: entry.size)
