"""`verify`: compares the stored tables with those that the profiles give."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_recs.admin.recomputing import OVERTAKEN, recompute
from stream_recs.api.errors import StoreError
from stream_recs.api.progress import Progress
from stream_recs.api.replies import Difference, Verification
from stream_recs.api.rule import Rule
from stream_recs.arrays import Indexes
from stream_recs.model.results.terms import Measure
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Expansion, Rows
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import Shard
from stream_recs.store.tables.rows import blocks
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.store.upkeep.migration import migrate
from stream_recs.store.upkeep.recount import Recount

_EXAMPLES = 10


class _Block(NamedTuple):
    """Some rows of a table, compared."""

    table: Table
    rows: Indexes
    expected_cells: int
    excess: Rows  # what is stored, less what is expected


def verify(namespace: Namespace, progress: Progress) -> Verification:
    """Checks every cell, shard by shard. A shard's writers wait meanwhile, and queries go on."""
    found = [_verify(shard, progress) for shard in namespace.shards]
    users = sum(part.users for part in found)
    cells = sum(part.cells for part in found)
    differences = sum(part.differences for part in found)
    examples = [example for part in found for example in part.examples]
    return Verification(not differences, users, cells, differences, examples[:_EXAMPLES])


def _verify(shard: Shard, progress: Progress) -> Verification:
    with shard.pausing_other_writers():
        migrate(shard)
        compact_so_far(shard)
        state = shard.state()
        expected, users, _, missing_results = recompute(shard, state.stored_rule or Rule(), progress)
        cells = 0
        differences = 0
        examples: list[Difference] = []
        try:
            for block in _compared(shard, state, expected):
                cells += block.expected_cells
                differences += len(block.excess.cells)
                examples += _described(block, shard.items.names)[: _EXAMPLES - len(examples)]
        except StaleRead:
            raise StoreError(OVERTAKEN) from None
        if shard.state().commit != state.commit or state.compacted != state.position:
            raise StoreError(OVERTAKEN)
    differences += len(missing_results)
    for count, amount in list(missing_results.items())[:_EXAMPLES]:
        examples.append(Difference("results", f"{count.arm:016x}", Measure(count.measure).name.lower(), -amount, 0))
    if users != state.users:
        differences += 1
        examples.append(Difference("users", "", "", state.users - users, 0))
    return Verification(not differences, users, cells, differences, examples)


def _compared(shard: Shard, state: State, expected: Recount) -> Iterator[_Block]:
    """Compares every row that is stored or expected, a block at a time."""
    for table in Table:
        stored = shard.table(state, table)
        width = shard.width(state, table)
        numbers = stored.row_numbers()
        for share in expected.shares(table):
            expansion = Expansion(expected.total(table, share), width, also=numbers[share.holds(numbers)])
            for start, end in blocks(expansion.most_cells):
                rows = expansion.rows[start:end]
                correct = expansion.change(start, end)
                found, _ = stored.read(rows)
                excess = found.plus(Rows(correct.starts, correct.columns, -correct.cells))
                yield _Block(table, rows, len(correct.cells), excess)
            del expansion  # before the next is made


def _described(block: _Block, item_names: list[str]) -> list[Difference]:
    """The block's first few differences."""
    table = block.table
    rows = block.rows[block.excess.row_of_cell[:_EXAMPLES]].tolist()
    columns = block.excess.columns[:_EXAMPLES].tolist()
    cells = block.excess.cells[:_EXAMPLES].view(np.int64)
    differences = []
    for row, column, cell in zip(rows, columns, cells, strict=True):
        row_name = item_names[row] if table.has_a_row_per_item else str(row)
        column_name = f"user number {column}" if table is Table.RATERS else item_names[column]
        count = int(cell.astype(np.int32))  # unlike that of a finished cell, it may be negative
        total = (int(cell) - count) >> 32
        differences.append(Difference(table, row_name, column_name, count, total))
    return differences
