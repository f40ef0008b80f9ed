"""Takes what is older than the horizon out of users' trails. What it had earned becomes fixed totals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from stream_recs.api import times
from stream_recs.api.times import DAY
from stream_recs.model.profiles import Person, Profiles
from stream_recs.model.tables import trends
from stream_recs.model.trails import KEPT_FOR
from stream_recs.store.namespace import Namespace
from stream_recs.write.transaction import ShardWriter

_PROFILES_PER_STEP = 500


class Sweeper:
    """Retires old entries as the stream's clock passes each day: a step after each commit, until none is due."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._swept_day = 0

    def step(self, shard_writers: Sequence[ShardWriter], latest_event: int) -> bool:
        """Says whether none is due any more."""
        if latest_event // DAY <= self._swept_day:
            return True
        if not any(one.shard.trails_older_than(latest_event - KEPT_FOR, 1) for one in shard_writers):
            self._swept_day = min(latest_event, times.now()) // DAY
            return True
        before = retirement_time(self._namespace)
        is_done = True
        for shard_writer in shard_writers:
            keys = shard_writer.shard.trails_older_than(before, _PROFILES_PER_STEP)
            retire(shard_writer, keys, before)
            is_done &= len(keys) < _PROFILES_PER_STEP
        if is_done:
            self._swept_day = (before + KEPT_FOR) // DAY
        return is_done


def retirement_time(namespace: Namespace) -> int:
    """Entries from before this are due. It is the start of a day."""
    latest = [int(float(time)) for shard in namespace.shards for time in shard.state().latest.split()]
    clock = trends.clock(sorted(latest, reverse=True)[: trends.WITNESSES], times.now())
    return clock // DAY * DAY - KEPT_FOR


def retire(shard_writer: ShardWriter, keys: Sequence[str], before: int) -> None:
    with shard_writer.transaction() as transaction:
        while keys and not transaction.is_committed:
            old = transaction.load(keys).profiles
            new = retired(old, before)
            if len(new.trails) == len(old.trails):
                return
            transaction.commit(new, keeps_results=True)


def retired(old: Profiles, before: int) -> Profiles:
    """Without the trails' entries from before the start of a day, and the ledgers' entries for those impressions."""
    trails = old.trails.since(before)
    is_gone = old.ledger.are_impressions & (old.ledger.time < before)
    forgotten = np.zeros(len(old.keys), np.int64)
    np.maximum.at(forgotten, old.ledger.owner[is_gone], old.ledger.time[is_gone])
    new = replace(old, trails=trails, ledger=old.ledger[~is_gone])
    people = [
        _person(person, until, holds_anything)
        for person, until, holds_anything in zip(old.people, forgotten.tolist(), new.holds_anything(), strict=True)
    ]
    return replace(new, people=people, event_ids=old.event_ids.recent(times.now()))


def _person(person: Person, forgotten_until: int, holds_anything: bool) -> Person:
    """A user with nothing left and no merge loses their name."""
    name = person.name if holds_anything or person.into or person.guests else ""
    return changed(person, name=name, forgotten_until=max(person.forgotten_until, forgotten_until))
