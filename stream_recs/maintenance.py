"""`verify` and `rebuild`: the write path's own function, summed over every profile from zero."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import StoreError
from stream_recs.model.evidence import Evidence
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
        users = shard.users()
        expected = _tables_of(shard, users, state.stored_rule or Rule())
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
    if len(users) != state.users:
        differences += 1
        examples.append(Difference("users", "", "", state.users - len(users), 0))
    return Verification(not differences, len(users), cells, differences, examples)


def rebuild(shard: Shard, given_rule: Mapping[str, Any]) -> None:
    """Recomputes the tables under the stored rule with the given changes. Writers wait, and queries go on."""
    with shard.pausing_other_writers():
        state = shard.state()
        if not state.stored_rule:
            return
        rule, users = state.stored_rule.changed(given_rule), shard.users()
        try:
            replace_tables(shard, state, _tables_of(shard, users, rule), rule, len(users))
        except Moved:
            raise StoreError(_OVERTAKEN) from None


def _tables_of(shard: Shard, users: list[str], rule: Rule) -> dict[Table, Delta]:
    nobody = rate(Evidence(shard.load()[1].facts), rule, ())
    entries = []
    for at in range(0, len(users), _USERS_PER_READ):
        _, profiles = shard.load(users[at : at + _USERS_PER_READ])
        entries.append(journal.entry_of(deltas(nobody, rate(Evidence(profiles.facts), rule, shard.items.names))))
    return journal.total(entries)


def _compared(shard: Shard, state: State, expected: Mapping[Table, Delta]) -> Iterator[tuple[Table, Array, int, Rows]]:
    """Block by block: the table, its rows, how many cells they should have, and stored less expected."""
    width = len(shard.items)
    for table, delta in expected.items():
        stored = shard.table(state, table)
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
            names[row] if table in (Table.PAIRS, Table.SEQUENCES) else str(row),
            names[column],
            count := int(cell.astype(np.int32)),
            (int(cell) - count) >> 32,
        )
        for row, column, cell in found
    ]
