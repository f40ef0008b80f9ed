"""Compaction: multiplying the journal out into the rows, in short steps that anyone can take over."""

import secrets
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from stream_recs.api.errors import StoreError
from stream_recs.model.tables import Table
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import Shard
from stream_recs.store.tables import journal
from stream_recs.store.tables.rows import Cursor, WriteGuard


def compact(shard: Shard) -> None:
    """Compacts the commits so far, or finishes a run that another process began.

    Every step is a compare-and-set on the cursor, so of two processes at the same step one goes on and one leaves.
    """
    state = State.decode(
        shard.connection.script("begin_compaction", [shard.keys.meta], [secrets.token_hex(8)], even_if_full=True)
    )
    if state.cursor:
        with suppress(StaleRead):  # another process has taken the run over
            _run(shard, state, Cursor.decode(state.cursor))


def compact_so_far(shard: Shard) -> None:
    """Returns once the commits so far have left the journal, whatever others write or compact meanwhile."""
    goal = shard.state().position
    while True:
        state = shard.state()
        if state.compacted >= min(goal, state.position):
            return
        compact(shard)
        if shard.state() == state:
            raise StoreError("the journal is damaged: `stream-recs rebuild` recomputes the tables")


def compact_unless_busy(shard: Shard) -> None:
    """Compacts, unless another process is doing so. The lease only saves work: compaction is right without it."""
    with shard.lease(shard.keys.compaction, wait=False) as held:
        if held:
            compact(shard)


class Compactor:
    """Keeps a shard's journal short for one writer."""

    def __init__(self, shard: Shard, aside: Executor | None = None) -> None:
        """With an executor, the writer goes on meanwhile, and waits only once the journal has twice its size."""
        self._shard = shard
        self._aside = aside
        self._run_aside: Future[None] | None = None

    @cached_property
    def _twin(self) -> Shard:
        return self._shard.twin()

    def keep_within(self, most_bytes: int, state: State) -> None:
        if state.backlog <= most_bytes:
            return
        if not self._aside or state.backlog > 2 * most_bytes:
            if self._run_aside:
                wait([self._run_aside])
            _compact_if_over(most_bytes, self._shard)  # which also reports what has made the run aside fail
        elif not self._run_aside or self._run_aside.done():
            self._run_aside = self._aside.submit(_compact_if_over, most_bytes, self._twin)


def _compact_if_over(most_bytes: int, shard: Shard) -> None:
    if shard.state().backlog > most_bytes:
        compact_unless_busy(shard)


class _Advance:
    """Moves a run's cursor on, step by step."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor

    def past(self, table: int, last_row: int) -> WriteGuard:
        """The guard of the step that ends at this row."""
        before = self.cursor
        self.cursor = replace(before, table=table, row=last_row + 1)
        return WriteGuard("cursor", str(before), str(self.cursor), even_if_full=True)


def _run(shard: Shard, state: State, cursor: Cursor) -> None:
    entries = journal.read(shard.connection, shard.keys, state.compacted, cursor.position)
    shard.items.catch_up(state.items)

    advance = _Advance(cursor)
    # Appended cells would cancel a removed user's share, but leave it in the row's bytes.
    fold = state.last_removal > state.compacted
    for index, table in enumerate(Table):
        delta = journal.total(entries, table)
        first_row = advance.cursor.next_row(table)
        shard.table(state, table).add(delta, partial(advance.past, index), first_row, fold_all=fold)
    keys = [shard.keys.meta, shard.keys.journal]
    arguments: list[str | int] = [str(advance.cursor), cursor.token, cursor.position, cursor.backlog]
    shard.connection.script("end_compaction", keys, arguments, even_if_full=True)
