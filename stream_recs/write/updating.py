"""Adds the accepted events to their users' profiles."""

from collections.abc import Sequence

import msgspec
import numpy as np

from stream_recs.api.events import Events
from stream_recs.api.outcomes import Outcome
from stream_recs.api.rule import Rule
from stream_recs.arrays import Owners
from stream_recs.arrays.grouping import numbered
from stream_recs.model.facts import learn
from stream_recs.model.following import followed
from stream_recs.model.profiles import Profiles
from stream_recs.store.shard import Shard
from stream_recs.write.screening import Screened


def updated(
    old: Profiles, users: Sequence[str], events: Events, owner: Owners, screened: Screened, shard: Shard, rule: Rule
) -> Profiles:
    """The profiles once the accepted events are in. Items that are new to the shard get their numbers here."""
    accepted = np.flatnonzero(screened.outcome == Outcome.ACCEPTED.value)
    events = events.only(accepted)
    owner = owner[accepted]
    names, codes = numbered(events.item)
    item = shard.items.number(names)[codes]
    active = np.bincount(owner, minlength=len(users)).astype(bool).tolist()
    people = [
        msgspec.structs.replace(person, name=name) if is_active and not person.name else person
        for person, name, is_active in zip(old.people, users, active, strict=True)
    ]
    trails = followed(old.trails, events, owner, item, rule)

    done = np.flatnonzero(~rule.are_impressions(events.type))
    events = events.only(done)
    shard.first_times.note_events(item[done], events.time, events.user)
    facts = learn(old.facts, events, owner[done], item[done], rule)
    return Profiles(old.keys, people, facts, screened.event_ids, screened.ledger, trails)
