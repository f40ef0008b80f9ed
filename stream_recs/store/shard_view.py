"""One shard's view: the stored rows plus the journal, as of one commit, through a bounded cache."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.rule import Rule
from stream_recs.model.shortlists import LONG, shortlist
from stream_recs.model.sparse import Rows
from stream_recs.model.tables import Table
from stream_recs.store import journal
from stream_recs.store.pending import Pending
from stream_recs.store.shard import Shard
from stream_recs.store.state import Moved, State
from stream_recs.store.view import View

CACHE_BYTES = 256 << 20


class _Cached:
    __slots__ = ("mark", "row", "size")

    def __init__(self, row: tuple[Array, Array], mark: int) -> None:
        self.row, self.mark = row, mark
        self.size = row[0].nbytes + row[1].nbytes + 500


class ShardView(View):
    _pending: dict[Table, Pending]
    _free: int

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
        form, numbers = "short" if short else "whole", rows.tolist()
        entries, change = self._cached(table, form, numbers)
        if change is not None and len(changed := np.flatnonzero(change.lengths)):
            change = Rows(np.append(change.starts[changed], len(change.cells)), change.columns, change.cells)
            total = Rows.stack([entries[place].row for place in changed]).plus(
                change, self.shard.width(self.state, table)
            )
            for at, place in enumerate(changed.tolist()):
                row = shortlist(table, *total.row(at)) if short and len(total.row(at)[0]) > LONG else total.row(at)
                entries[place] = self._keep((table, form, numbers[place]), row, entries[place].mark)
        return [entry.row for entry in entries]

    def dense(self, table: Table, rows: Sequence[int]) -> list[Array]:
        (entries, change), width = self._cached(table, "dense", rows), len(self.items)
        for place, entry in enumerate(entries):
            if len(cells := entry.row[1]) < width:
                entry.row = entry.row[0], (cells := np.append(cells, np.zeros(_room(width) - len(cells), np.uint64)))
            if change is not None:
                columns, more = change.row(place)
                cells[columns] += more
        return [entry.row[1][:width] for entry in entries]

    def _cached(self, table: Table, form: str, rows: Sequence[int]) -> tuple[list[_Cached], Rows | None]:
        """Their entries, which are marked as up to date, and the change that the caller must add to make them so."""
        pending, keys = self._pending[table].caught_up(), [(table, form, row) for row in rows]
        cached = list(map(self._cache.get, keys))
        deque(map(self._cache.move_to_end, compress(keys, cached)), 0)
        if missing := [place for place, entry in enumerate(cached) if entry is None]:
            stored, positions = self.shard.table(self.state, table).read(np.take(rows, missing), short=form == "short")
            marks = pending.marks.array[positions - self.state.settled].tolist()  # above 0 while it is being settled
            for at, place in enumerate(missing):
                columns, cells = stored.row(at)
                if form == "dense":
                    spread = np.zeros(_room(len(self.items)), np.uint64)
                    spread[columns], columns, cells = cells, columns[:0], spread
                cached[place] = self._keep(keys[place], (columns, cells), marks[at])
        entries: list[_Cached] = cached  # type: ignore[assignment]
        marks, latest = [entry.mark for entry in entries], len(pending)
        if min(marks, default=latest) == latest:
            return entries, None
        change = pending.change(np.array(rows), np.array(marks), self.shard.width(self.state, table))
        for entry in entries:
            entry.mark = latest
        return entries, change

    def _keep(self, key: tuple[Table, str, int], row: tuple[Array, Array], mark: int) -> _Cached:
        entry, old = _Cached((row[0].copy(), row[1].copy()), mark), self._cache.get(key)
        self._cache[key], self._free = entry, self._free - entry.size + (old.size if old else 0)
        while self._free < 0:
            self._free += self._cache.popitem(last=False)[1].size
        return entry

    def _reset(self, state: State) -> None:
        self.state = State(epoch=state.epoch, settled=state.settled, position=state.settled)
        self._pending = {table: Pending(table) for table in Table}
        self._derived = {}
        # The least recently used first. A query looks up dozens, which this does without a Python call for each.
        self._cache: OrderedDict[tuple[Table, str, int], _Cached] = OrderedDict()
        self._free = self._cache_bytes


def _room(width: int) -> int:
    return width + width // 16 + 16
