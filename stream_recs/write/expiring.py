"""Expiring old evidence: an edit of the profiles that hold any, on the same write path as events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stream_recs.api import times
from stream_recs.api.progress import Progress
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import Profiles
from stream_recs.store.namespace import Namespace
from stream_recs.store.shard import Shard
from stream_recs.store.upkeep.compaction import compact_so_far
from stream_recs.write.retiring import retired, retirement_time
from stream_recs.write.transaction import ShardWriter
from stream_recs.write.writer import Writer


def count_expired(namespace: Namespace, before: int, progress: Progress) -> tuple[int, int]:
    """How many pairs of a user and an item have their latest event before this time, and how many there are in all."""
    expired = 0
    total = 0
    for _, profiles in _every_profile(namespace, progress):
        latest = Evidence(profiles.facts).time
        expired += int(np.count_nonzero(latest < before))
        total += len(latest)
    return expired, total


def expire(writer: Writer, before: int, progress: Progress) -> int:
    """Removes, whole, each (user, item) whose latest event is before this time. Returns how many there were.

    The older days of users' trails go too, and the results stay as they are.
    """
    removed = 0
    first_day = max(before // times.DAY * times.DAY, retirement_time(writer.namespace))
    with writer.namespace.connection.erasing():
        for shard, profiles in _every_profile(writer.namespace, progress):
            evidence = Evidence(profiles.facts)
            trails = profiles.trails
            owners = [evidence.owner[evidence.time < before]]
            owners += [part["owner"][part["time"] < first_day] for part in (trails.days, trails.actions)]
            keys = [profiles.keys[owner] for owner in np.unique(np.concatenate(owners))]
            if keys:
                removed += _expire(writer.shard_writers[shard.index], keys, before, first_day)
        for shard in writer.namespace.shards:
            compact_so_far(shard)
    return removed


def _expire(shard_writer: ShardWriter, keys: list[str], before: int, first_day: int) -> int:
    """Expires what is old in these profiles, and returns the number of pairs of a user and an item that were."""
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load(keys).profiles
            new, removed = _without_expired(old, shard_writer.shard.items.names, before)
            transaction.commit(retired(new, first_day), {"removals": 1}, keeps_results=True)
    shard_writer.shard.await_replica()
    return removed


def _without_expired(old: Profiles, item_names: Sequence[str], before: int) -> tuple[Profiles, int]:
    """What is left of the profiles, and how many pairs went."""
    evidence = Evidence(old.facts)
    is_old = evidence.time < before
    facts = old.facts[~is_old[evidence.entry_of_fact]]
    expired_names = [item_names[item] for item in evidence.item[is_old].tolist()]
    ledger = old.ledger.without_items(evidence.owner[is_old], expired_names)
    new = replace(old, facts=facts, event_ids=old.event_ids.recent(times.now()), ledger=ledger)
    return new, int(np.count_nonzero(is_old))


def _every_profile(namespace: Namespace, progress: Progress) -> Iterator[tuple[Shard, Profiles]]:
    keys = [shard.profile_keys() for shard in namespace.shards]
    total = sum(len(own) for own in keys)
    done = 0
    for shard, own in zip(namespace.shards, keys, strict=True):
        for profiles in shard.all_profiles(own):
            yield shard, profiles
            done += len(profiles.keys)
            progress(done, total)
