"""The migration from format 1, which lacks the table of users by day. Profiles are migrated as they are read."""

from contextlib import suppress

from stream_recs.api import times
from stream_recs.api.rule import Rule
from stream_recs.model.ratings import Rated
from stream_recs.model.tables import Table
from stream_recs.model.tables.changes import Changes, Matched
from stream_recs.model.tables.daily import daily_change
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.schema.state import StaleRead
from stream_recs.store.shard import Shard
from stream_recs.store.sources import UPGRADED
from stream_recs.store.upkeep.rebuilding import Build
from stream_recs.store.upkeep.recount import Recount


def migrate(shard: Shard) -> None:
    """Fills the table from the profiles, before anything else is written. If it is cut short, it starts again."""
    while shard.state().format < FORMAT:
        with shard.pausing_other_writers(), suppress(StaleRead):  # another process has taken it over
            build = Build()
            if _set_if(shard, "format", "1", "building", build.mark):
                _fill(shard, build)
                if shard.index == 0:
                    shard.first_positions([UPGRADED], str(times.now()))
                _set_if(shard, "building", build.mark, "format", str(FORMAT))


def _fill(shard: Shard, build: Build) -> None:
    state = shard.state()
    rule = state.stored_rule or Rule()
    nobody = Rated.of(shard.load().profiles.facts, rule, ())
    recount = Recount()
    for profiles in shard.all_profiles(shard.profile_keys()):
        evidence, ratings = Rated.of(profiles.facts, rule, shard.items.names)
        changes = Changes.of(Matched.of(nobody.ratings, ratings))
        recount.add({Table.DAILY: daily_change(nobody.evidence, evidence, changes)})
    table = shard.table(state, Table.DAILY)
    table.drop(build.advance)
    for share in recount.shares(Table.DAILY):
        table.add(recount.total(Table.DAILY, share), build.advance)


def _set_if(shard: Shard, guard: str, expected: str, field: str, value: str) -> bool:
    return bool(shard.connection.script("set_if", [shard.keys.meta], [guard, expected, field, value]))
