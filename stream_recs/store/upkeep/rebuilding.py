"""Replacing the tables whole: a new generation is filled beside the live one, then switched to in one step."""

import secrets
from itertools import count

import msgspec

from stream_recs.api.rule import Rule
from stream_recs.model.tables import Table
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.shard import Shard
from stream_recs.store.tables.rows import WriteGuard
from stream_recs.store.upkeep.recount import Recount
from stream_recs.store.upkeep.renumbering import Renumbering, stage, staged_keys


class Build:
    """One rebuild's claim on the field `building`, which changes with each step, so that a later rebuild stops it."""

    def __init__(self) -> None:
        self.epoch = secrets.token_hex(8)
        self.mark = self.epoch
        self._steps = count()

    def advance(self, _last_row: int) -> WriteGuard:
        """The guard of the next step."""
        before = self.mark
        self.mark = f"{self.epoch} {next(self._steps)}"
        return WriteGuard("building", before, self.mark)


def replace_tables(
    shard: Shard, state: State, tables: Recount, rule: Rule, users: int, renumbering: Renumbering | None
) -> None:
    """Makes `tables` the live ones. If anything was committed since `state`, it raises `StaleRead` instead."""
    build = Build()
    shard.connection.command("HSET", shard.keys.meta, "building", build.mark)

    # A rebuild that was killed has left one of these two.
    _drop(shard, state, build, state.generation - 1)
    _drop(shard, state, build, state.generation + 1)
    new = msgspec.structs.replace(state, generation=state.generation + 1)
    for table in Table:
        for share in tables.shares(table):
            shard.table(new, table).add(tables.total(table, share), build.advance)
    stored_rule = msgspec.json.encode(rule)
    arguments: list[str | bytes | int] = [build.mark, state.commit, new.generation, stored_rule, build.epoch, users]
    if renumbering:
        arguments += stage(shard, renumbering)
    if not shard.connection.script("switch", [shard.keys.meta, shard.keys.journal, *staged_keys(shard)], arguments):
        raise StaleRead
    _drop(shard, state, build, state.generation)


def _drop(shard: Shard, state: State, build: Build, generation: int) -> None:
    for table in Table:
        shard.table(msgspec.structs.replace(state, generation=generation), table).drop(build.advance)
