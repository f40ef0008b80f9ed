"""A shard's tables from its profiles, for `verify` and `rebuild`: the write path's deltas, summed from zero."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stream_recs.api.progress import Progress
from stream_recs.api.rule import Rule
from stream_recs.arrays import ItemNumbers
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import Rated
from stream_recs.model.results import result_change
from stream_recs.model.results.terms import Count, Results
from stream_recs.model.tables import deltas, trail_deltas
from stream_recs.store.schema.results import read_results
from stream_recs.store.shard import Shard
from stream_recs.store.upkeep import renumbering
from stream_recs.store.upkeep.recount import Recount

OVERTAKEN = "this process stalled and writers went on, so nothing was done: run it again"


class Recomputed(NamedTuple):
    tables: Recount
    users: int
    items: ItemNumbers  # those that any profile names
    missing_results: Results  # what the stored ones lack


def recompute(shard: Shard, rule: Rule, progress: Progress, plan: renumbering.Renumbering | None = None) -> Recomputed:
    """What the shard's profiles give under this rule. With a `plan`, the items have their new numbers."""
    nobody = shard.load().profiles
    no_ratings = Rated.of(nobody.facts, rule, ())
    keys = shard.profile_keys()
    recount = Recount()
    results: Counter[Count] = Counter()
    users = 0
    done = 0
    items = np.empty(0, np.int64)
    for profiles in shard.all_profiles(keys):
        names = shard.items.names
        if plan:
            profiles = profiles.renumbered(lambda _, old_numbers: plan.new_numbers[old_numbers])
            names = plan.names
        numbers = np.array([person.number for person in profiles.people])
        recount.add(deltas(no_ratings, Rated.of(profiles.facts, rule, names), numbers))
        recount.add(trail_deltas(nobody, profiles, rule))
        results.update(result_change(nobody, profiles, rule))
        items = np.flatnonzero(np.bincount(np.append(items, profiles.items)))
        users += int(np.count_nonzero(numbers != UNNUMBERED))
        done += len(numbers)
        progress(done, len(keys))
    results.subtract(read_results(shard.connection, shard.keys).live)
    return Recomputed(recount, users, items, {count: amount for count, amount in results.items() if amount})
