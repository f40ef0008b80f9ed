"""The write path: events change profiles, changed profiles give table deltas, and one commit stores both."""

import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.errors import SettingsError, StoreError
from stream_recs.events import Events, check_records, times
from stream_recs.learning import Learner
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import learn
from stream_recs.model.profiles import UNNUMBERED, Person, Profiles, key_of_user
from stream_recs.model.ratings import rate
from stream_recs.model.rule import Rule
from stream_recs.model.tables import deltas
from stream_recs.model.trends import latest_users
from stream_recs.outcomes import Outcome, Outcomes, Tally
from stream_recs.published import place_published
from stream_recs.store.numbering import Numbering
from stream_recs.store.settling import settle_unless_busy
from stream_recs.store.shard import Commit, CommitInDoubt, Loaded, Move, Paused, Shard
from stream_recs.store.state import Moved, State
from stream_recs.store.view import View

EVENTS_PER_COMMIT = 20_000
JOURNAL_BYTES = 16 << 20  # past this it is settled: a longer one makes writes cheaper and cold reads dearer
MAX_PROFILE_RECORDS = 250_000
PROFILE_FULL = f"user: the profile has reached its limit of {MAX_PROFILE_RECORDS:,} facts and recent event ids"
_CONFLICTS_BEFORE_PAUSING = 3

# Gives the new profiles, and what to add to the store's counters.
Edit = Callable[[Profiles, Rule], tuple[Profiles, Counter[str]]]


class Writer:
    """For one thread at a time. Any number of writers may share a store."""

    def __init__(self, shard: Shard, given_rule: Mapping[str, Any], patience: float = math.inf) -> None:
        """`patience` is how many seconds to wait while `verify` or `rebuild` has paused writers."""
        self.shard, self._given_rule, self._patience = shard, given_rule, patience
        self._rule = Rule().changed(given_rule)
        self._learner, self._numbering = Learner(View(shard, self._rule)), Numbering(shard.connection, shard.keys)

    def rule(self) -> Rule:
        """The stored rule, or the given one where none is stored yet."""
        return self._adopt(self.shard.state())

    def ingest(self, records: Sequence[object]) -> Outcomes:
        """Validates and applies live events. If the store fails, the outcomes say which are left to send."""
        outcome, causes = np.full(len(records), Outcome.UNSENT), {}
        places = np.empty(0, np.int64)
        try:
            checked = check_records(records, self.rule().event_types)
            causes.update(checked.rejected)
            outcome[list(causes)] = Outcome.REJECTED
            events = checked.events.timed(times.now())
            for at in range(0, max(len(events), bool(causes)), EVENTS_PER_COMMIT):
                some = slice(at, at + EVENTS_PER_COMMIT)
                places = checked.places[some]
                outcome[places] = self.apply(events[some], left_out={} if at else {"rejected": len(causes)})
                causes.update(dict.fromkeys(places[outcome[places] == Outcome.REJECTED].tolist(), PROFILE_FULL))
        except (StoreError, SettingsError) as error:
            if isinstance(error, CommitInDoubt):
                outcome[places] = Outcome.IN_DOUBT
            return Outcomes(outcome, causes, error)
        return Outcomes(outcome, causes)

    def apply(
        self,
        events: Events,
        moves: Sequence[Move] = (),
        left_out: Mapping[str, int] = {},
        journal_bytes: int = JOURNAL_BYTES,
    ) -> Array:
        """Commits timed events, their sources' `moves` and counts of what was `left_out` as one. Gives each `Outcome`.

        An event is rejected here only for `PROFILE_FULL`.
        """
        events, replayed = place_published(self.shard, events)
        outcome = np.full(len(replayed), Outcome.DUPLICATE)
        users, owner = numbered(events.user)

        def add_events(old: Profiles, rule: Rule) -> tuple[Profiles, Counter[str]]:
            new, outcome[~replayed] = self._with_events(old, users, events, owner, rule)
            return new, _counts(outcome) + Counter(left_out)

        self.rewrite(users, add_events, moves, journal_bytes)
        return outcome

    def rewrite(
        self, users: Sequence[str], edit: Edit, moves: Sequence[Move] = (), journal_bytes: int = JOURNAL_BYTES
    ) -> None:
        """Commits an edit of some profiles with its effect on the tables. After a conflict, the edit is made again."""
        token, deadline, keys = secrets.token_bytes(8), time.monotonic() + self._patience, list(map(key_of_user, users))
        with ExitStack() as turn:
            for attempt in count():
                if attempt == _CONFLICTS_BEFORE_PAUSING:  # or a large batch could lose to small ones for ever
                    turn.enter_context(self.shard.pausing_other_writers())
                loaded = self.shard.load(keys)
                if loaded.state.backlog > journal_bytes:
                    settle_unless_busy(self.shard)
                try:
                    self.shard.commit(self._prepared(token, loaded, edit, moves))
                    break
                except Paused:
                    self._wait_for_turn(deadline)
                except Moved:
                    self._numbering.start_afresh()

    def _prepared(self, token: bytes, loaded: Loaded, edit: Edit, moves: Sequence[Move]) -> Commit:
        old, rule = loaded.profiles, self._adopt(loaded.state)
        new, counts = edit(old, rule)
        new = replace(new, people=self._numbering.assigned(new))
        before, after = (rate(Evidence(side.facts), rule, self.shard.items.names) for side in (old, new))
        blend, counts["lessons"] = self._learner.learn(loaded.state, new.keys, before, after)
        had, has = (np.array([person.number for person in side.people], np.int64) for side in (old, new))
        counts["users"] = int(np.count_nonzero(has != UNNUMBERED)) - int(np.count_nonzero(had != UNNUMBERED))
        changes = deltas(before, after, np.maximum(had, has))
        return Commit(token, rule, loaded, new, changes, moves, counts, latest_users(new.keys, after), blend)

    def _with_events(
        self, old: Profiles, users: Sequence[str], events: Events, owner: Array, rule: Rule
    ) -> tuple[Profiles, Array]:
        now = times.now()
        event_ids = old.event_ids.recent(now)
        sizes = np.bincount(np.concatenate([old.facts.owner, event_ids.owner]), minlength=len(old.keys))
        outcome = np.where(sizes[owner] < MAX_PROFILE_RECORDS, Outcome.ACCEPTED, Outcome.REJECTED)
        if len(named := np.flatnonzero((outcome == Outcome.ACCEPTED) & events.id.astype(bool))):
            event_ids, repeats = event_ids.admit(events[named], owner[named], now)
            outcome[named[repeats]] = Outcome.DUPLICATE
        if outcome.any():
            events, owner = events[outcome == Outcome.ACCEPTED], owner[outcome == Outcome.ACCEPTED]
        names, codes = numbered(events.item)
        facts = learn(old.facts, events, owner, self.shard.items.number(names)[codes], rule)
        people = [person if person.name else Person(name) for person, name in zip(old.people, users, strict=True)]
        return Profiles(old.keys, people, facts, event_ids), outcome

    def _adopt(self, state: State) -> Rule:
        if (stored := state.stored_rule) and stored != self._rule:
            if stored.changed(self._given_rule) != stored:
                raise SettingsError(
                    "the [ratings] settings differ from those stored with the tables: "
                    "run `stream-recs rebuild` to apply them, or leave them out to use the stored ones"
                )
            self._rule = stored
        return self._rule

    def _wait_for_turn(self, deadline: float) -> None:
        while self.shard.is_paused():
            if time.monotonic() > deadline:
                raise StoreError("writes are paused while `verify` or `rebuild` runs")
            time.sleep(0.01)


def _counts(outcome: Array) -> Counter[str]:
    tally = Tally()
    tally.add(outcome)
    return Counter(events=tally.accepted, duplicates=tally.duplicates, rejected=tally.rejected)
