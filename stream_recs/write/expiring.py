"""Expiring old evidence: an edit of the profiles that hold any, on the same write path as events."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace as changed

from stream_recs.api.events import times
from stream_recs.api.progress import Progress
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import Profiles
from stream_recs.store.namespace import Namespace
from stream_recs.store.shard import Shard
from stream_recs.store.upkeep.compaction import compact_so_far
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
    """Removes, whole, each (user, item) whose latest event is before this time. Returns how many there were."""
    removed = 0
    with writer.namespace.connection.erasing():
        for shard, profiles in _every_profile(writer.namespace, progress):
            evidence = Evidence(profiles.facts)
            owners = np.unique(evidence.owner[evidence.time < before])
            if len(owners):
                keys = [profiles.keys[owner] for owner in owners]
                removed += _expire(writer.shard_writers[shard.index], keys, before)
        for shard in writer.namespace.shards:
            compact_so_far(shard)
    return removed


def _expire(shard_writer: ShardWriter, keys: list[str], before: int) -> int:
    """Expires what is old in these profiles, and returns the number of pairs of a user and an item that were."""
    with shard_writer.transaction() as transaction:
        while not transaction.is_committed:
            old = transaction.load(keys).profiles
            new, removed = _without_expired(old, shard_writer.shard.items.names, before)
            transaction.commit(new, {"removals": 1})
    shard_writer.shard.await_replica()
    return removed


def _without_expired(old: Profiles, item_names: Sequence[str], before: int) -> tuple[Profiles, int]:
    """What is left of the profiles, and how many pairs went. A user with no facts and no merge loses their name."""
    evidence = Evidence(old.facts)
    is_old = evidence.time < before
    facts = old.facts[~is_old[evidence.entry_of_fact]]
    expired_names = [item_names[item] for item in evidence.item[is_old].tolist()]
    ledger = old.ledger.without_items(evidence.owner[is_old], expired_names)
    facts_left = np.bincount(facts.owner, minlength=len(old.keys)).tolist()
    people = [
        person if left or person.into or person.guests else changed(person, name="")
        for person, left in zip(old.people, facts_left, strict=True)
    ]
    new = Profiles(old.keys, people, facts, old.event_ids.recent(times.now()), ledger)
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
