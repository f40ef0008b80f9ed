"""A shard's tables from its profiles, for `verify` and `rebuild`: the write path's deltas, summed from zero."""

from typing import NamedTuple

import numpy as np

from stream_recs.api.progress import Progress
from stream_recs.api.rule import Rule
from stream_recs.arrays import ItemNumbers
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import Rated
from stream_recs.model.tables import deltas
from stream_recs.store.shard import Shard
from stream_recs.store.upkeep import renumbering
from stream_recs.store.upkeep.recount import Recount

OVERTAKEN = "this process stalled and writers went on, so nothing was done: run it again"


class Recomputed(NamedTuple):
    tables: Recount
    users: int
    items: ItemNumbers  # those that any profile names


def recompute(shard: Shard, rule: Rule, progress: Progress, plan: renumbering.Renumbering | None = None) -> Recomputed:
    """What the shard's profiles give under this rule. With a `plan`, the items have their new numbers."""
    nobody = Rated.of(shard.load().profiles.facts, rule, ())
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
        recount.add(deltas(nobody, Rated.of(facts, rule, names), numbers))
        items = np.flatnonzero(np.bincount(np.append(items, facts.item)))
        users += int(np.count_nonzero(numbers != UNNUMBERED))
        done += len(numbers)
        progress(done, len(keys))
    return Recomputed(recount, users, items)
