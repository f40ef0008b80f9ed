"""`verify` and `rebuild`: the write path's own function, summed over every profile from zero."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stream_recs.api.errors import StoreError
from stream_recs.api.replies import Difference, Verification
from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import rate
from stream_recs.model.tables import Table, deltas
from stream_recs.model.tables.sparse import Expansion, Rows
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import USERS_PER_READ, Shard
from stream_recs.store.tables.rows import blocks
from stream_recs.store.upkeep import renumbering
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.store.upkeep.rebuilding import replace_tables
from stream_recs.store.upkeep.recount import Recount
from stream_recs.write.people import Progress
from stream_recs.write.transaction import Rules, ShardWriter

_EXAMPLES = 10
_OVERTAKEN = "this process stalled and writers went on, so nothing was done: run it again"


def verify(namespace: Namespace, progress: Progress) -> Verification:
    """Shard by shard. Its writers wait meanwhile, and queries go on."""
    found = [_verify(shard, progress) for shard in namespace.shards]
    users, cells, differences = (sum(getattr(one, name) for one in found) for name in ("users", "cells", "differences"))
    return Verification(
        not differences, users, cells, differences, [one for part in found for one in part.examples][:_EXAMPLES]
    )


def _verify(shard: Shard, progress: Progress) -> Verification:
    with shard.pausing_other_writers():
        compact_so_far(shard)
        state = shard.state()
        expected, users, _ = _tables_of(shard, state.stored_rule or Rule(), progress)
        cells = differences = 0
        examples: list[Difference] = []
        try:
            for table, rows, checked, excess in _compared(shard, state, expected):
                cells = cells + checked
                differences = differences + len(excess.cells)
                examples += _described(table, rows, excess, shard.items.names)[: _EXAMPLES - len(examples)]
        except StaleRead:
            raise StoreError(_OVERTAKEN) from None
        if shard.state().commit != state.commit or state.compacted != state.position:
            raise StoreError(_OVERTAKEN)
    if users != state.users:
        differences += 1
        examples.append(Difference("users", "", "", state.users - users, 0))
    return Verification(not differences, users, cells, differences, examples)


def rebuild(namespace: Namespace, given_rule: Mapping[str, Any], progress: Progress) -> None:
    """Recomputes the tables under the stored rule with the given changes. Writers wait, and queries go on."""
    with namespace.pausing_other_writers():
        rule = None
        for shard in namespace.shards:
            stored = shard.state().stored_rule
            if stored:
                rule = rule or stored.changed(given_rule)
                _finish_renumbering(shard)  # of a rebuild that was killed
                _rebuild(shard, rule, progress)
                _finish_renumbering(shard)


def _rebuild(shard: Shard, rule: Rule, progress: Progress) -> None:
    state = shard.state()
    tables, users, items = _tables_of(shard, rule, progress)
    plan = renumbering.plan(shard, items)
    if plan:
        del tables
        tables, _, _ = _tables_of(shard, rule, progress, plan)
    try:
        replace_tables(shard, state, tables, rule, users, plan)
    except StaleRead:
        raise StoreError(_OVERTAKEN) from None


def _finish_renumbering(shard: Shard) -> None:
    """Stores each profile with the items' new numbers."""
    if not renumbering.is_unfinished(shard):
        return
    shard_writer = ShardWriter(shard, Rules({}), math.inf)
    keys = shard.profile_keys()
    for at in range(0, len(keys), USERS_PER_READ):
        some = keys[at : at + USERS_PER_READ]
        with shard_writer.transaction() as transaction:
            while not transaction.is_committed:
                transaction.commit(transaction.load(some, Reach.recent(len(some))).profiles)
    renumbering.finish(shard)


def _tables_of(
    shard: Shard, rule: Rule, progress: Progress, plan: renumbering.Renumbering | None = None
) -> tuple[Recount, int, Array]:
    """The tables that the profiles give, the number of users, and the items that they name."""
    nobody = rate(Evidence(shard.load().profiles.facts), rule, ())
    keys = shard.profile_keys()
    recount = Recount()
    users = 0
    done = 0
    items = np.empty(0, np.int64)
    for profiles in shard.all_profiles(keys):
        facts = profiles.facts
        names = shard.items.names
        if plan:
            facts = facts.renumbered(plan.new_numbers[facts.item])
            names = plan.names
        numbers = np.array([person.number for person in profiles.people])
        recount.add(deltas(nobody, rate(Evidence(facts), rule, names), numbers))
        items = np.flatnonzero(np.bincount(np.append(items, facts.item)))
        users += int(np.count_nonzero(numbers != UNNUMBERED))
        done += len(numbers)
        progress(done, len(keys))
    return recount, users, items


def _compared(shard: Shard, state: State, expected: Recount) -> Iterator[tuple[Table, Array, int, Rows]]:
    """Block by block: the table, its rows, how many cells they should have, and stored less expected."""
    for table in Table:
        stored = shard.table(state, table)
        width = shard.width(state, table)
        numbers = stored.row_numbers()
        for share in expected.shares(table):
            expansion = Expansion(expected.total(table, share), width, also=numbers[share.holds(numbers)])
            for start, end in blocks(expansion.most_cells):
                rows = expansion.rows[start:end]
                right = expansion.change(start, end)
                excess = stored.read(rows)[0].plus(Rows(right.starts, right.columns, -right.cells))
                yield table, rows, len(right.cells), excess
            del expansion  # before the next is made


def _described(table: Table, rows: Array, excess: Rows, names: list[str]) -> list[Difference]:
    found = zip(
        rows[excess.row_of_cell].tolist(), excess.columns, excess.cells[:_EXAMPLES].view(np.int64), strict=False
    )
    return [
        Difference(
            table,
            names[row] if table.has_a_row_per_item else str(row),
            f"user number {column}" if table is Table.RATERS else names[column],
            count := int(cell.astype(np.int32)),
            (int(cell) - count) >> 32,
        )
        for row, column, cell in found
    ]
