"""One shard's view: the stored rows plus the journal, as of one commit, through a bounded cache."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Cells, Indexes, Integers, Records, UserNumbers
from stream_recs.arrays.kernels import are_compiled
from stream_recs.model.blend import Weights
from stream_recs.model.first_times import never
from stream_recs.model.profiles import Profiles
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import LONG, SHORTLISTED, shortlist
from stream_recs.model.tables.sparse import Rows
from stream_recs.model.trails import NO_TRAILS
from stream_recs.store.schema.blends import unpack_weights
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import Shard
from stream_recs.store.tables import journal
from stream_recs.store.views.caches import DenseRows, SparseRows
from stream_recs.store.views.pending import Pending
from stream_recs.store.views.view import View

CACHE_BYTES = 256 << 20
_MOST_PENDING_BYTES = 48 << 20
_NOT_READ = -1
_NO_CELLS = Rows.empty(1).row(0)


class ShardView(View):
    _pending: dict[Table, Pending]
    _pending_bytes: int
    _sparse: SparseRows

    def __init__(
        self, shard: Shard, first_rule: Rule, cache_bytes: int = CACHE_BYTES, *, is_part: bool = False
    ) -> None:
        """One that `is_part` of a combined view leaves it to that to follow the journal."""
        super().__init__(shard, shard.items, first_rule)
        self.shard = shard
        self._cache_bytes = cache_bytes
        self._first_times = never(0)
        self._first_times_version: object = None
        self._dense = {table: no_dense_rows(table, cache_bytes) for table in Table}
        self._width = 0
        self._is_part = is_part
        self._follows = False  # whether the dense rows take each commit at once, and not when they are read
        self._reset(State())

    def refresh_with(self, keys: Sequence[str]) -> list[Profiles]:
        loaded = self.shard.load(keys)
        self.move_to(loaded.state)
        return [loaded.profiles]

    def other_profiles(self, user_numbers: UserNumbers) -> Profiles:
        profiles = self.shard.peek(self.shard.keys_of_numbers(user_numbers))
        return replace(profiles, facts=profiles.facts[profiles.facts.item < len(self.items)], trails=NO_TRAILS)

    def first_times(self) -> Records:
        version = (self.state.first_events, self.state.numbering, len(self.items))
        if version != self._first_times_version:
            self._first_times = self.shard.first_times.read()
            self._first_times_version = version
        return self._first_times

    @property
    def secrets(self) -> list[str]:
        return [self.shard.items.first_token] if self.shard.items.first_token else []

    def learned_weights(self) -> list[Weights]:
        return [unpack_weights(self.state.weights)] if self.state.weights else []

    def move_to(self, state: State) -> list[journal.Entry] | None:
        """Brings the view up to `state`, which must be the one that the shard last loaded.

        It gives the commits between the two, or None if the view had to start afresh.
        """
        known = self.state
        follows = are_compiled() and not self._is_part
        if state is known and len(self.items) == self._width and follows == self._follows:
            return []
        try:
            commits = self._read_journal(state, is_afresh=follows != self._follows or not _leads_to(known, state))
        except StaleRead:
            self._reset(State())
            raise
        self._follows = follows
        if commits and follows:
            numbers = np.arange(len(self.items), dtype=np.int32)
            for table, cache in self._dense.items():
                if cache.slots:
                    cache.follow(table, commits, numbers, len(numbers))
        if state.version != known.version or len(self.items) != self._width:  # a writer numbers items as it goes
            self._derived = {}
            self._width = len(self.items)
        self.state = state
        return commits

    def _read_journal(self, state: State, *, is_afresh: bool) -> list[journal.Entry] | None:
        """Hands each table the commits up to `state`, and gives those that follow the view's own."""
        known = self.state
        read = partial(journal.read, self.shard.connection, self.shard.keys)
        if is_afresh:
            self._reset(state)
            self._hand_out(read(state.compacted, state.position))
            return None
        commits = read(known.position, state.position, known.commit or None)
        if state.epoch != known.epoch and not self._outlasts_compaction():
            self._reset(state, keeps_dense_rows=self._follows)
            self._hand_out(read(state.compacted, known.position))
        self._hand_out(commits)
        return commits

    def _outlasts_compaction(self) -> bool:
        """A server of a wide catalogue holds on to a few past journals, so that its sparse rows stay of use."""
        return are_compiled() and not self.is_narrow and self._pending_bytes < _MOST_PENDING_BYTES

    def _hand_out(self, entries: list[journal.Entry]) -> None:
        self._pending_bytes += sum(map(journal.size_of, entries))
        for pending in self._pending.values():
            pending.unread += entries

    def each_row(self, table: Table, rows: Integers, *, short: bool = False) -> list[tuple[Indexes, Cells]]:
        # Take each row from the cache, or else from Redis. Its mark says how much of the journal it holds.
        keys = [(table, short, row) for row in rows.tolist()]
        pending = self._pending[table].caught_up()
        cached = self._sparse.find(keys)
        found = [entry.row if entry else _NO_CELLS for entry in cached]
        marks = np.array([entry.mark if entry else _NOT_READ for entry in cached], np.int64)
        changed = marks == _NOT_READ
        missing = changed.nonzero()[0]
        if len(missing):
            stored, stored_marks = self._stored(table, rows[missing], short=short, added_up=True)
            marks[missing] = stored_marks
            for at, index in enumerate(missing.tolist()):
                found[index] = stored.row(at)

        # Add the rest of the journal.
        change = pending.change(rows, marks, self.shard.width(self.state, table))
        if change:
            changed |= change.lengths > 0
            _add(found, change)

        # Bring the cache up to date.
        latest_mark = len(pending)
        for entry in cached:
            if entry:
                entry.mark = latest_mark
        for index in changed.nonzero()[0].tolist():
            columns, cells = found[index]
            if short and len(columns) > LONG:
                found[index] = shortlist(table, columns, cells)
            self._sparse.keep(keys[index], found[index], latest_mark)
        self._trim()
        return found

    def dense_rows(self, table: Table, rows: Integers) -> tuple[Cells, Indexes]:
        cache = self._dense[table]
        if self._follows and table in SHORTLISTED and (slots := cache.find_items(rows, len(self.items))) is not None:
            return cache.cells, slots
        numbers = rows.tolist()
        missing = cache.make_room(numbers, len(self.items))
        if missing:
            cache.keep(missing, *self._stored(table, np.array(missing)))
            self._trim()
        behind = missing if self._follows else numbers
        if behind and len(pending := self._pending[table].caught_up()):
            slots = cache.slots_of(behind)
            change = pending.change(np.array(behind), cache.marks[slots], len(self.items))
            if change:
                cache.add(slots, change)
            cache.marks[slots] = len(pending)
        return cache.cells, cache.slots_of(numbers)

    def _stored(
        self, table: Table, rows: Integers, *, short: bool = False, added_up: bool = False
    ) -> tuple[Rows, Integers]:
        """The rows as Redis holds them, and their marks."""
        stored, positions = self.shard.table(self.state, table).read(rows, short=short, added_up=added_up)
        marks = self._pending[table].caught_up().marks.array
        return stored, marks[positions - self._first_position]

    def _trim(self) -> None:
        """Cuts the sparse rows to the bytes that the dense ones leave. A wide catalogue keeps no item's row dense."""
        for table in SHORTLISTED:
            if not self.is_narrow and self._dense[table].cells.size:
                self._dense[table] = no_dense_rows(table, self._cache_bytes)
        dense_bytes = sum(self._dense[table].cells.nbytes for table in SHORTLISTED)
        self._sparse.trim(max(self._cache_bytes - dense_bytes, self._cache_bytes // 4))

    def _reset(self, state: State, *, keeps_dense_rows: bool = False) -> None:
        """Empties the caches, and goes back to the last compaction before `state`."""
        self.state = State(epoch=state.epoch, compacted=state.compacted, position=state.compacted)
        self._pending = {table: Pending(table) for table in Table}
        self._first_position = state.compacted  # the pending commits are those after it
        self._pending_bytes = 0
        self._derived = {}
        self._sparse = SparseRows()
        if not keeps_dense_rows:
            for cache in self._dense.values():
                cache.clear()


def no_dense_rows(table: Table, cache_bytes: int) -> DenseRows:
    """By default, all the rows of a narrow catalogue fit. A cache that keeps starting anew doubles a list's time."""
    return DenseRows(cache_bytes * 9 // 16 if table in SHORTLISTED else cache_bytes * 3 // 8)


def _leads_to(known: State, state: State) -> bool:
    """Whether the journal may hold all that has changed between the two."""
    has_turned_back = state.position <= known.position and state.commit != known.commit
    is_remade = (state.generation, state.numbering, state.restore) != (known.generation, known.numbering, known.restore)
    return known.position >= state.compacted and not has_turned_back and not is_remade


def _add(rows: list[tuple[Indexes, Cells]], change: Rows) -> None:
    """Adds the change to the list's rows. Those that it touches are replaced, so their arrays stay as they were."""
    indexes = change.lengths.nonzero()[0]
    total = Rows.stack([rows[index] for index in indexes]).plus(change.only(indexes))
    for at, index in enumerate(indexes.tolist()):
        rows[index] = total.row(at)
