"""The write path for events: each goes to its user's shard, and into that user's profile unless it is a repeat."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.errors import SettingsError, StoreError
from stream_recs.events import TYPES, Checked, Events, check_records, times
from stream_recs.learning import Teaching
from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import learn
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.rule import Rule
from stream_recs.outcomes import Outcome, Outcomes
from stream_recs.published import place_published
from stream_recs.rewriting import JOURNAL_BYTES, Rewriter, Rules
from stream_recs.store.namespace import Namespace
from stream_recs.store.shard import CommitInDoubt, Move, Shard, SourceMoved

EVENTS_PER_COMMIT = 8000  # which keeps the call to Redis short, even if each is another user's
MAX_PROFILE_RECORDS = 250_000
PROFILE_FULL = f"user: the profile has reached its limit of {MAX_PROFILE_RECORDS:,} facts and recent event ids"
_COUNTERS = {
    Outcome.ACCEPTED: "events",
    Outcome.DUPLICATE: "duplicates",
    Outcome.IGNORED: "ignored",
    Outcome.REJECTED: "rejected",
}


@dataclass(frozen=True, slots=True)
class Origin:
    """What is committed together with some events."""

    moves: Sequence[Move] = ()  # of their source
    left_out: Mapping[str, int] = field(default_factory=dict)  # counts of what was rejected or skipped
    name: Callable[[int], str] | None = None  # an event's place in its source, by its place in the batch
    journal_bytes: int = JOURNAL_BYTES
    teaching: Teaching = Teaching.IN_SPARE_TIME


class _Merged(Exception):
    """Some of the events are from guests who have been merged. It carries each event's account, or ""."""


class Writer:
    """For one thread at a time. Any number of writers may share a store."""

    def __init__(self, namespace: Namespace, given_rule: Mapping[str, Any], patience: float = math.inf) -> None:
        """`patience` is how many seconds to wait while `verify`, `rebuild` or `backup` has paused writers."""
        self.namespace, self._rules, self._patience = namespace, Rules(given_rule), patience

    @cached_property
    def rewriters(self) -> list[Rewriter]:
        return [Rewriter(shard, self._rules, self._patience) for shard in self.namespace.shards]

    def rule(self) -> Rule:
        """The stored rule, or the given one where none is stored yet."""
        for shard in self.namespace.shards:
            if (state := shard.state()).rule:
                break
        return self._rules.adopt(state)

    def ingest(self, records: Sequence[object], crowded: bool = False) -> Outcomes:
        """Validates and applies live events. If the store fails, the outcomes say which are left to send."""
        outcome, causes = np.full(len(records), Outcome.UNSENT), {}
        failure, teaching = None, Teaching.SPARINGLY if crowded else Teaching.IN_SPARE_TIME
        try:
            checked = self._checked(records)
            causes.update(checked.rejected)
            outcome[list(causes)] = Outcome.REJECTED
            events = checked.events.timed(times.now())
            for at in range(0, max(len(events), bool(causes)), EVENTS_PER_COMMIT):
                some = slice(at, at + EVENTS_PER_COMMIT)
                origin = Origin(left_out={} if at else {"rejected": len(causes)}, teaching=teaching)
                self._spread(events[some], origin, outcome, checked.places[some])
        except (StoreError, SettingsError) as error:
            failure = error
        full = dict.fromkeys(np.flatnonzero(outcome == Outcome.REJECTED).tolist(), PROFILE_FULL)
        return Outcomes(outcome, full | causes, failure)

    def _checked(self, records: Sequence[object]) -> Checked:
        """Built-in types are valid under any rule, and a lone shard gives its rule with the profiles."""
        types = self._rules.current.event_types
        checked = check_records(records, types)
        needs_rule = checked.rejected or types != TYPES or len(self.namespace.shards) > 1
        if needs_rule and (stored := self.rule().event_types) != types:
            return check_records(records, stored)
        return checked

    def apply(self, events: Events, origin: Origin | None = None, shard: Shard | None = None) -> Array:
        """Commits timed events and gives each one's `Outcome`; one is rejected here only for `PROFILE_FULL`.

        A source that has a position applies each `shard`'s events by themselves, with that shard's own position.
        """
        outcome, places = np.full(len(events), Outcome.UNSENT), np.arange(len(events))
        if shard:
            self._commit(self.rewriters[shard.place], events, origin or Origin(), outcome, places)
        else:
            self._spread(events, origin or Origin(), outcome, places)
        return outcome

    def _spread(self, events: Events, origin: Origin, outcome: Array, places: Array) -> None:
        """Nothing can send these events again after a failover, so each commit waits for a replica."""
        shard_of = self.namespace.places(events.user)
        for place, rewriter in enumerate(self.rewriters):
            own = shard_of == place
            if own.any() or (not place and any(origin.left_out.values())):
                own_origin = replace(origin, left_out={}) if place else origin
                try:
                    self._commit(rewriter, events if own.all() else events[own], own_origin, outcome, places[own])
                    rewriter.shard.await_replica()
                except CommitInDoubt:
                    outcome[places[own]] = Outcome.IN_DOUBT
                    raise

    def _commit(self, rewriter: Rewriter, events: Events, origin: Origin, outcome: Array, places: Array) -> None:
        events, replayed = place_published(self.namespace.home, events)
        outcome[places[replayed]] = Outcome.DUPLICATE
        places, left_out = places[~replayed], Counter(origin.left_out) + Counter(duplicates=int(replayed.sum()))

        result = np.empty(0, np.int64)

        def add_events(old: Profiles, rule: Rule) -> tuple[Profiles, Counter[str]]:
            nonlocal result
            result, event_ids = _screened(old, events, owner)
            accounts = np.array([person.into for person in old.people], object)[owner]
            if (forwarded := accounts.astype(bool) & (result == Outcome.ACCEPTED)).any():
                raise _Merged(np.where(forwarded, accounts, ""))
            taken = result == Outcome.ACCEPTED
            new = _with_events(old, users, events if taken.all() else events[taken], owner[taken], rewriter.shard, rule)
            found = np.bincount(result, minlength=len(Outcome)).tolist()
            counts = Counter({name: found[one] for one, name in _COUNTERS.items()})
            return replace(new, event_ids=event_ids), counts + left_out

        while True:
            users, owner = numbered(events.user)
            keys = list(map(key_of_user, users))
            try:
                rewriter.rewrite(keys, add_events, origin.moves, origin.journal_bytes, teaching=origin.teaching)
                break
            except _Merged as merged:
                theirs = (accounts := merged.args[0]).astype(bool)
                self._forward(replace(events, user=accounts)[theirs], rewriter.shard, origin, outcome, places[theirs])
                events, places = events[~theirs], places[~theirs]
        outcome[places] = result

    def _forward(self, events: Events, guests_shard: Shard, origin: Origin, outcome: Array, places: Array) -> None:
        """The account may be in another shard, so its events cannot be in the commit that moves their source.

        They go first, with ids from their places in the source: after a crash between the two, they are repeats.
        """
        sources, expected = [move.source for move in origin.moves], [move.before for move in origin.moves]
        if sources and guests_shard.positions(sources) != expected:
            raise SourceMoved("another process is applying the same source")
        if origin.name:
            ids = [own or origin.name(place) for own, place in zip(events.id, places.tolist(), strict=True)]
            events = replace(events, id=np.array(ids, object))
        self._spread(events, replace(origin, moves=(), left_out={}, name=None), outcome, places)


def _screened(old: Profiles, events: Events, owner: Array) -> tuple[Array, EventIds]:
    """What is to become of each event, and the ids to remember from now on."""
    now = times.now()
    event_ids = old.event_ids.recent(now)
    sizes = np.bincount(np.concatenate([old.facts.owner, event_ids.owner]), minlength=len(old.keys))
    outcome = np.where(sizes[owner] < MAX_PROFILE_RECORDS, Outcome.ACCEPTED, Outcome.REJECTED)
    erased = np.array([person.erased for person in old.people], np.int64)[owner]
    outcome[(erased > 0) & (events.undated | (events.time <= erased))] = Outcome.IGNORED
    if len(named := np.flatnonzero((outcome == Outcome.ACCEPTED) & events.id.astype(bool))):
        event_ids, repeats = event_ids.admit(events[named], owner[named], now)
        outcome[named[repeats]] = Outcome.DUPLICATE
    return outcome, event_ids


def _with_events(
    old: Profiles, users: Sequence[str], events: Events, owner: Array, shard: Shard, rule: Rule
) -> Profiles:
    names, codes = numbered(events.item)
    shard.items.note_times(item := shard.items.number(names)[codes], events.time)
    active = np.bincount(owner, minlength=len(users)).astype(bool).tolist()
    people = [
        msgspec.structs.replace(person, name=name) if is_active and not person.name else person
        for person, name, is_active in zip(old.people, users, active, strict=True)
    ]
    return replace(old, people=people, facts=learn(old.facts, events, owner, item, rule))
