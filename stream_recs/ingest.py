"""The write path: events change profiles, changed profiles give table deltas, and one commit stores both."""

import math
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from typing import Any

import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.errors import SettingsError, StoreError
from stream_recs.events import Events, check_records, times
from stream_recs.learning import Learner
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import learn
from stream_recs.model.ratings import rate
from stream_recs.model.rule import Rule
from stream_recs.model.tables import deltas
from stream_recs.model.trends import latest_users
from stream_recs.outcomes import Outcome, Outcomes, Tally
from stream_recs.published import place_published
from stream_recs.store.profiles import NO_VERSION, Profiles
from stream_recs.store.settling import settle_unless_busy
from stream_recs.store.shard import Commit, CommitInDoubt, Move, Paused, Shard
from stream_recs.store.state import Moved, State
from stream_recs.store.view import View

EVENTS_PER_COMMIT = 20_000
JOURNAL_BYTES = 16 << 20  # past this it is settled: a longer one makes writes cheaper and cold reads dearer
MAX_PROFILE_RECORDS = 250_000
PROFILE_FULL = f"user: the profile has reached its limit of {MAX_PROFILE_RECORDS:,} facts and recent event ids"
_CONFLICTS_BEFORE_PAUSING = 3


class Writer:
    """For one thread at a time. Any number of writers may share a store."""

    def __init__(self, shard: Shard, given_rule: Mapping[str, Any], patience: float = math.inf) -> None:
        """`patience` is how many seconds to wait while `verify` or `rebuild` has paused writers."""
        self.shard, self._given_rule, self._patience = shard, given_rule, patience
        self._rule = Rule().changed(given_rule)
        self._learner = Learner(View(shard))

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
        token, deadline = secrets.token_bytes(8), time.monotonic() + self._patience
        events, replayed = place_published(self.shard, events)
        outcome = np.full(len(replayed), Outcome.DUPLICATE)
        users, owner = numbered(events.user)
        with ExitStack() as turn:
            for attempt in count():
                if attempt == _CONFLICTS_BEFORE_PAUSING:  # or a large batch could lose to small ones for ever
                    turn.enter_context(self.shard.pausing_other_writers())
                state, old = self.shard.load(users)
                if state.backlog > journal_bytes:
                    settle_unless_busy(self.shard)
                rule = self._adopt(state)
                new, outcome[~replayed] = self._updated(old, events, owner, rule)
                before, after = (rate(Evidence(side.facts), rule, self.shard.items.names) for side in (old, new))
                blend, lessons = self._learner.learn(state, users, before, after)
                counts = _counts(outcome, old) + Counter(left_out) + Counter(lessons=lessons)
                latest = latest_users(users, after)
                try:
                    self.shard.commit(
                        Commit(token, rule, users, new, deltas(before, after), moves, counts, latest, blend)
                    )
                except Paused:
                    self._wait_for_turn(deadline)
                except Moved:
                    pass
                else:
                    break
        return outcome

    def _updated(self, old: Profiles, events: Events, owner: Array, rule: Rule) -> tuple[Profiles, Array]:
        now = times.now()
        event_ids = old.event_ids.recent(now)
        sizes = np.bincount(np.concatenate([old.facts.owner, event_ids.owner]), minlength=len(old.versions))
        outcome = np.where(sizes[owner] < MAX_PROFILE_RECORDS, Outcome.ACCEPTED, Outcome.REJECTED)
        if len(named := np.flatnonzero((outcome == Outcome.ACCEPTED) & events.id.astype(bool))):
            event_ids, repeats = event_ids.admit(events[named], owner[named], now)
            outcome[named[repeats]] = Outcome.DUPLICATE
        if outcome.any():
            events, owner = events[outcome == Outcome.ACCEPTED], owner[outcome == Outcome.ACCEPTED]
        names, codes = numbered(events.item)
        facts = learn(old.facts, events, owner, self.shard.items.number(names)[codes], rule)
        return Profiles(old.versions, facts, event_ids), outcome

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


def _counts(outcome: Array, old: Profiles) -> Counter[str]:
    tally = Tally()
    tally.add(outcome)
    new_users = old.versions.count(NO_VERSION)
    return Counter(events=tally.accepted, duplicates=tally.duplicates, rejected=tally.rejected, users=new_users)
