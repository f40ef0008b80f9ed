"""One shard's view: the stored rows plus the journal, as of one commit, through a bounded cache."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Cells, Indexes, Integers, Records, UserNumbers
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
_NOT_READ = -1
_NO_CELLS = Rows.empty(1).row(0)


class ShardView(View):
    _pending: dict[Table, Pending]
    _sparse: SparseRows

    def __init__(self, shard: Shard, first_rule: Rule, cache_bytes: int = CACHE_BYTES) -> None:
        super().__init__(shard, shard.items, first_rule)
        self.shard = shard
        self._cache_bytes = cache_bytes
        self._first_times = never(0)
        self._first_times_version: object = None
        self._dense = {table: self._no_dense_rows() for table in Table}
        self._width = 0
        self._reset(State())

    def refresh_with(self, keys: Sequence[str]) -> Profiles:
        loaded = self.shard.load(keys)
        self.move_to(loaded.state)
        return loaded.profiles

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

    def move_to(self, state: State) -> None:
        """Brings the view up to `state`, which must be the one that the shard last loaded."""
        known = self.state
        turned_back = state.position <= known.position and state.commit != known.commit
        if state.epoch != known.epoch or turned_back:
            self._reset(state)
            known = self.state
        if state.position > known.position:
            self._read_journal(state.position)
        if state.version != known.version or len(self.items) != self._width:  # a writer numbers items as it goes
            self._derived = {}
            self._width = len(self.items)
        self.state = state

    def _read_journal(self, until: int) -> None:
        """Hands each table the commits after the view's own, up to the position `until`."""
        known = self.state
        parent = known.commit if known.position > known.compacted else None
        try:
            entries = journal.read(self.shard.connection, self.shard.keys, known.position, until, parent)
        except StaleRead:
            self._reset(State())
            raise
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

    def dense(self, table: Table, rows: Sequence[int]) -> list[Cells]:
        slots = self._slots(table, rows)
        return [self._dense[table].cells[slot, : len(self.items)] for slot in slots]

    def matrix(self, table: Table, rows: Integers) -> Cells:
        slots = self._slots(table, rows.tolist())
        cells: Cells = self._dense[table].cells[slots, : len(self.items)]
        return cells

    def _slots(self, table: Table, rows: Sequence[int]) -> Indexes:
        """Brings the rows up to date in the table's dense cache, and returns their indexes in it."""
        cache = self._dense[table]
        pending = self._pending[table].caught_up()
        width = len(self.items)
        missing = cache.make_room(rows, width)
        if missing:
            stored, marks = self._stored(table, np.array(missing))
            cache.keep(missing, stored, marks)
            self._trim()
        slots = np.fromiter(map(cache.slots.__getitem__, rows), np.intp, len(rows))
        if len(pending):
            change = pending.change(np.array(rows), cache.marks[slots], width)
            if change:
                cache.add(slots, change)
            cache.marks[slots] = len(pending)
        return slots

    def _stored(
        self, table: Table, rows: Integers, *, short: bool = False, added_up: bool = False
    ) -> tuple[Rows, Integers]:
        """The rows as Redis holds them, and their marks. A mark is above 0 only during a compaction."""
        stored, positions = self.shard.table(self.state, table).read(rows, short=short, added_up=added_up)
        marks = self._pending[table].caught_up().marks.array
        return stored, marks[positions - self.state.compacted]

    def _no_dense_rows(self) -> DenseRows:
        return DenseRows(self._cache_bytes * 3 // 8)

    def _trim(self) -> None:
        """Cuts the sparse rows to the bytes that the dense ones leave. A wide catalogue keeps no item's row dense."""
        for table in SHORTLISTED:
            if not self.is_narrow and self._dense[table].cells.size:
                self._dense[table] = self._no_dense_rows()
        self._sparse.trim(self._cache_bytes - sum(self._dense[table].cells.nbytes for table in SHORTLISTED))

    def _reset(self, state: State) -> None:
        """Empties the caches, and goes back to the last compaction before `state`."""
        self.state = State(epoch=state.epoch, compacted=state.compacted, position=state.compacted)
        self._pending = {table: Pending(table) for table in Table}
        self._derived = {}
        self._sparse = SparseRows()
        for cache in self._dense.values():
            cache.slots.clear()


def _add(rows: list[tuple[Indexes, Cells]], change: Rows) -> None:
    """Adds the change to the list's rows. Those that it touches are replaced, so their arrays stay as they were."""
    indexes = change.lengths.nonzero()[0]
    total = Rows.stack([rows[index] for index in indexes]).plus(change.only(indexes))
    for at, index in enumerate(indexes.tolist()):
        rows[index] = total.row(at)
