"""`rebuild`: replaces the stored tables with those that the profiles give."""

import math
from collections.abc import Mapping
from typing import Any

from stream_recs.admin.recomputing import OVERTAKEN, recompute
from stream_recs.api.errors import StoreError
from stream_recs.api.progress import Progress
from stream_recs.api.rule import Rule
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.schema.state import StaleRead
from stream_recs.store.shard import USERS_PER_READ, Shard
from stream_recs.store.upkeep import renumbering
from stream_recs.store.upkeep.migration import migrate
from stream_recs.store.upkeep.rebuilding import replace_tables
from stream_recs.write.transaction import Rules, ShardWriter


def rebuild(namespace: Namespace, given_rule: Mapping[str, Any], progress: Progress) -> None:
    """Recomputes the tables under the stored rule with the given changes. Writers wait, and queries go on."""
    with namespace.pausing_other_writers():
        rule = None
        for shard in namespace.shards:
            stored = shard.state().stored_rule
            if stored:
                rule = rule or stored.changed(given_rule)
                migrate(shard)
                _finish_renumbering(shard)  # of a rebuild that was killed
                _rebuild(shard, rule, progress)
                _finish_renumbering(shard)


def _rebuild(shard: Shard, rule: Rule, progress: Progress) -> None:
    state = shard.state()
    recomputed = recompute(shard, rule, progress)
    plan = renumbering.plan(shard, recomputed.items)
    if plan:
        del recomputed  # to free its memory first
        recomputed = recompute(shard, rule, progress, plan)
    try:
        replace_tables(shard, state, recomputed.tables, rule, recomputed.users, plan)
    except StaleRead:
        raise StoreError(OVERTAKEN) from None
    ShardWriter(shard, Rules({}), math.inf).add_results(recomputed.missing_results, are_fixed=False)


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
                renumbered = transaction.load(some, Reach.recent(len(some))).profiles
                transaction.commit(renumbered)
    renumbering.finish(shard)
