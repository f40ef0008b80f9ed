"""Replacing the tables whole: a new generation is filled beside the live one, then switched to in one step."""

import secrets
from itertools import count

import msgspec

from stream_recs.api.rule import Rule
from stream_recs.model.tables import Table
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import Shard
from stream_recs.store.tables.rows import Guard
from stream_recs.store.upkeep.recount import Recount
from stream_recs.store.upkeep.renumbering import Renumbering, stage, staged_keys


def replace_tables(
    shard: Shard, state: State, tables: Recount, rule: Rule, users: int, renumbering: Renumbering | None
) -> None:
    """Raises `StaleRead`, with the live tables untouched, if anything was committed since `state`."""
    epoch = secrets.token_hex(8)
    steps = count()
    mark = epoch
    shard.connection.command("HSET", shard.keys.meta, "building", mark)

    def advance(_: int) -> Guard:
        nonlocal mark
        before = mark
        mark = f"{epoch} {next(steps)}"
        return Guard("building", before, mark)

    def drop(generation: int) -> None:
        for table in Table:
            shard.table(msgspec.structs.replace(state, generation=generation), table).drop(advance)

    # A rebuild that was killed has left one of these two.
    drop(state.generation - 1)
    drop(state.generation + 1)
    new = msgspec.structs.replace(state, generation=state.generation + 1)
    for table in Table:
        for share in tables.shares(table):
            shard.table(new, table).add(tables.total(table, share), advance)
    arguments: list[str | bytes | int] = [mark, state.commit, new.generation, msgspec.json.encode(rule), epoch, users]
    if renumbering:
        arguments += [*stage(shard, renumbering), FORMAT]
    if not shard.connection.script("switch", [shard.keys.meta, shard.keys.journal, *staged_keys(shard)], arguments):
        raise StaleRead
    drop(state.generation)
