"""One shard's view: the stored rows plus the journal, as of one commit, through a bounded cache."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.model.blend import Weights
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import LONG, SHORTLISTED, shortlist
from stream_recs.model.tables.sparse import Rows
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
        self._first_times: tuple[object, Array] = None, np.empty(0)
        self._dense = {table: self._no_dense_rows() for table in Table}
        self._reset(State())

    def refresh(self, user: str | None = None) -> Profiles:
        loaded = self.shard.load([] if user is None else [key_of_user(user)])
        self.move_to(loaded.state)
        return loaded.profiles

    def other_profiles(self, user_numbers: Array) -> Profiles:
        profiles = self.shard.peek(self.shard.keys_of_numbers(user_numbers))
        return replace(profiles, facts=profiles.facts[profiles.facts.item < len(self.items)])

    def first_times(self) -> Array:
        if self._first_times[0] != (version := (self.state.first_events, self.state.numbering, len(self.items))):
            self._first_times = version, self.shard.first_times.read()
        return self._first_times[1]

    def learned_weights(self) -> list[tuple[Weights, int]]:
        return [(unpack_weights(self.state.weights), self.state.lessons)] if self.state.weights else []

    def move_to(self, state: State) -> None:
        """`state` is the one that the shard last loaded."""
        known = self.state
        if state.epoch != known.epoch or (state.position <= known.position and state.commit != known.commit):
            self._reset(state)
            known = self.state
        if state.position > known.position:
            shard = self.shard
            parent = known.commit if known.position > known.compacted else None
            try:
                entries = journal.read(shard.connection, shard.keys, known.position, state.position, parent)
            except StaleRead:
                self._reset(State())
                raise
            for pending in self._pending.values():
                pending.unread += entries
        if (state.commit, state.items) != (known.commit, known.items):
            self._derived = {}
        self.state = state

    def each_row(self, table: Table, rows: Array, *, short: bool = False) -> list[tuple[Array, Array]]:
        keys = [(table, short, row) for row in rows.tolist()]
        pending = self._pending[table].caught_up()
        cached = self._sparse.find(keys)
        latest = len(pending)
        found = [entry.row if entry else _NO_CELLS for entry in cached]
        marks = np.array([entry.mark if entry else _NOT_READ for entry in cached], np.int64)
        changed = marks == _NOT_READ
        missing = changed.nonzero()[0]
        if len(missing):
            stored, marks[missing] = self._stored(table, rows[missing], short=short, added_up=True)
            for at, index in enumerate(missing.tolist()):
                found[index] = stored.row(at)
        change = pending.change(rows, marks, self.shard.width(self.state, table))
        if change:
            changed |= change.lengths > 0
            _add(found, change)
        for entry in filter(None, cached):
            entry.mark = latest
        for index in changed.nonzero()[0].tolist():
            if short and len(found[index][0]) > LONG:
                found[index] = shortlist(table, *found[index])
            self._sparse.keep(keys[index], found[index], latest)
        self._trim()
        return found

    def dense(self, table: Table, rows: Sequence[int]) -> list[Array]:
        slots = self._slots(table, rows)
        return [self._dense[table].cells[slot, : len(self.items)] for slot in slots]

    def matrix(self, table: Table, rows: Array) -> Array:
        slots = self._slots(table, rows.tolist())
        cells: Array = self._dense[table].cells[slots, : len(self.items)]
        return cells

    def _slots(self, table: Table, rows: Sequence[int]) -> Array:
        """Where the rows are among the table's dense ones, which are then up to date."""
        cache = self._dense[table]
        pending = self._pending[table].caught_up()
        width = len(self.items)
        missing = cache.make_room(rows, width)
        if missing:
            cache.keep(missing, *self._stored(table, np.array(missing)))
            self._trim()
        slots = np.fromiter(map(cache.slots.__getitem__, rows), np.intp, len(rows))
        if len(pending):
            change = pending.change(np.array(rows), cache.marks[slots], width)
            if change:
                cache.add(slots, change)
            cache.marks[slots] = len(pending)
        return slots

    def _stored(self, table: Table, rows: Array, **how: bool) -> tuple[Rows, Array]:
        """With their marks, which are above 0 while the journal is being settled."""
        stored, positions = self.shard.table(self.state, table).read(rows, **how)
        return stored, self._pending[table].caught_up().marks.array[positions - self.state.compacted]

    def _no_dense_rows(self) -> DenseRows:
        return DenseRows(self._cache_bytes * 3 // 8)

    def _trim(self) -> None:
        """The sparse rows have the bytes that the dense ones leave. A catalogue that has grown wide leaves all."""
        for table in SHORTLISTED:
            if not self.is_narrow and self._dense[table].cells.size:
                self._dense[table] = self._no_dense_rows()
        self._sparse.trim(self._cache_bytes - sum(self._dense[table].cells.nbytes for table in SHORTLISTED))

    def _reset(self, state: State) -> None:
        self.state = State(epoch=state.epoch, compacted=state.compacted, position=state.compacted)
        self._pending = {table: Pending(table) for table in Table}
        self._derived = {}
        self._sparse = SparseRows()
        for cache in self._dense.values():
            cache.slots.clear()


def _add(rows: list[tuple[Array, Array]], change: Rows) -> None:
    """Replaces those of the rows that the change touches."""
    indexes = change.lengths.nonzero()[0]
    total = Rows.stack([rows[index] for index in indexes]).plus(change.only(indexes))
    for at, index in enumerate(indexes.tolist()):
        rows[index] = total.row(at)
