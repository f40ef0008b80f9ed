"""`verify` and `rebuild`: the write path's own function, summed over every profile from zero."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import StoreError
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import rate
from stream_recs.model.rule import Rule
from stream_recs.model.sparse import Delta, Expansion, Rows
from stream_recs.model.tables import Table, deltas
from stream_recs.replies import Difference, Verification
from stream_recs.store import journal
from stream_recs.store.rebuilding import replace_tables
from stream_recs.store.rows import blocks
from stream_recs.store.settling import settle_all
from stream_recs.store.shard import Shard
from stream_recs.store.state import Moved, State

_USERS_PER_READ = 2000
_EXAMPLES = 10
_OVERTAKEN = "this process stalled and writers went on, so nothing was done: run it again"


def verify(shard: Shard) -> Verification:
    """Writers wait meanwhile, and queries go on."""
    with shard.pausing_other_writers():
        state = settle_all(shard)
        expected, users = _tables_of(shard, state.stored_rule or Rule())
        cells = differences = 0
        examples: list[Difference] = []
        try:
            for table, rows, checked, excess in _compared(shard, state, expected):
                cells, differences = cells + checked, differences + len(excess.cells)
                examples += _described(table, rows, excess, shard.items.names)[: _EXAMPLES - len(examples)]
        except Moved:
            raise StoreError(_OVERTAKEN) from None
        if shard.state().commit != state.commit:
            raise StoreError(_OVERTAKEN)
    if users != state.users:
        differences += 1
        examples.append(Difference("users", "", "", state.users - users, 0))
    return Verification(not differences, users, cells, differences, examples)


def rebuild(shard: Shard, given_rule: Mapping[str, Any]) -> None:
    """Recomputes the tables under the stored rule with the given changes. Writers wait, and queries go on."""
    with shard.pausing_other_writers():
        state = shard.state()
        if not state.stored_rule:
            return
        rule = state.stored_rule.changed(given_rule)
        tables, users = _tables_of(shard, rule)
        try:
            replace_tables(shard, state, tables, rule, users)
        except Moved:
            raise StoreError(_OVERTAKEN) from None


def _tables_of(shard: Shard, rule: Rule) -> tuple[dict[Table, Delta], int]:
    """The tables that the profiles give, and the number of users."""
    nobody, keys = rate(Evidence(shard.load().profiles.facts), rule, ()), shard.profile_keys()
    entries, users = [], 0
    for at in range(0, len(keys), _USERS_PER_READ):
        profiles = shard.load(keys[at : at + _USERS_PER_READ]).profiles
        numbers = np.array([person.number for person in profiles.people])
        ratings = rate(Evidence(profiles.facts), rule, shard.items.names)
        entries.append(journal.entry_of(deltas(nobody, ratings, numbers)))
        users += int(np.count_nonzero(numbers != UNNUMBERED))
    return journal.total(entries), users


def _compared(shard: Shard, state: State, expected: Mapping[Table, Delta]) -> Iterator[tuple[Table, Array, int, Rows]]:
    """Block by block: the table, its rows, how many cells they should have, and stored less expected."""
    for table, delta in expected.items():
        stored, width = shard.table(state, table), shard.width(state, table)
        expansion = Expansion(delta, width, also=stored.row_numbers())
        for start, end in blocks(expansion.most_cells):
            rows, right = expansion.rows[start:end], expansion.change(start, end)
            excess = stored.read(rows)[0].plus(Rows(right.starts, right.columns, -right.cells), width)
            yield table, rows, len(right.cells), excess


def _described(table: Table, rows: Array, excess: Rows, names: list[str]) -> list[Difference]:
    found = zip(
        rows[excess.row_of_cell].tolist(), excess.columns, excess.cells[:_EXAMPLES].view(np.int64), strict=False
    )
    return [
        Difference(
            table,
            names[row] if table in (Table.PAIRS, Table.SEQUENCES, Table.RATERS) else str(row),
            f"user number {column}" if table is Table.RATERS else names[column],
            count := int(cell.astype(np.int32)),
            (int(cell) - count) >> 32,
        )
        for row, column, cell in found
    ]
