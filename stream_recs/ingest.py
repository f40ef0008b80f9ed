"""The write path: events change profiles, changed profiles give table deltas, and one commit stores both."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import Any

import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.errors import SettingsError, StoreError
from stream_recs.events import Events, check_records, times
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import learn
from stream_recs.model.ratings import rate
from stream_recs.model.rule import Rule
from stream_recs.model.tables import deltas
from stream_recs.replies import PartialReceipt, Receipt, Rejection
from stream_recs.store.profiles import NO_VERSION, Profiles
from stream_recs.store.settling import settle_unless_busy
from stream_recs.store.shard import Commit, CommitInDoubt, Move, Paused, Shard
from stream_recs.store.state import Moved, State

EVENTS_PER_COMMIT = 20_000
JOURNAL_BYTES = 6 << 20  # past this it is settled: a longer one makes writes cheaper and cold reads dearer
MAX_PROFILE_RECORDS = 250_000
PROFILE_FULL = f"user: the profile has reached its limit of {MAX_PROFILE_RECORDS:,} facts and recent event ids"
_CONFLICTS_BEFORE_PAUSING = 3


class Outcome(IntEnum):
    ACCEPTED = 0
    DUPLICATE = 1
    IGNORED = 2
    REJECTED = 3
    UNSENT = 4
    IN_DOUBT = 5


@dataclass(frozen=True, slots=True)
class Outcomes:
    """What became of each record of a batch."""

    outcome: Array
    causes: Mapping[int, str]
    failure: StoreError | SettingsError | None = None

    def receipt(self, start: int, end: int) -> Receipt:
        """The receipt for the records that one caller sent."""
        outcome = self.outcome[start:end].tolist()
        counts = (outcome.count(Outcome.ACCEPTED), outcome.count(Outcome.DUPLICATE), outcome.count(Outcome.IGNORED))
        if sum(counts) == len(outcome):
            return Receipt(*counts, [])
        rejected = [Rejection(at, self.causes[start + at]) for at, one in enumerate(outcome) if one == Outcome.REJECTED]
        if not (retry := [at for at, one in enumerate(outcome) if one >= Outcome.UNSENT]):
            return Receipt(*counts, rejected)
        doubt = "; some may have been stored, and those without an id would then count twice"
        error = f"{self.failure}; send the events in `retry` again{doubt * (Outcome.IN_DOUBT in outcome)}"
        return PartialReceipt(*counts, rejected, error, retry)


class Writer:
    """For one thread at a time. Any number of writers may share a store."""

    def __init__(self, shard: Shard, given_rule: Mapping[str, Any], patience: float = math.inf) -> None:
        """`patience` is how many seconds to wait while `verify` or `rebuild` has paused writers."""
        self.shard, self._given_rule, self._patience = shard, given_rule, patience
        self._rule = Rule().changed(given_rule)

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
                outcome[places] = self.apply(events[some], rejected=0 if at else len(causes))
                causes.update(dict.fromkeys(places[outcome[places] == Outcome.REJECTED].tolist(), PROFILE_FULL))
        except (StoreError, SettingsError) as error:
            if isinstance(error, CommitInDoubt):
                outcome[places] = Outcome.IN_DOUBT
            return Outcomes(outcome, causes, error)
        return Outcomes(outcome, causes)

    def apply(
        self, events: Events, moves: Sequence[Move] = (), rejected: int = 0, journal_bytes: int = JOURNAL_BYTES
    ) -> Array:
        """Commits timed events, their sources' `moves` and a count of `rejected` ones as one, and gives each `Outcome`.

        An event is rejected here only for `PROFILE_FULL`.
        """
        token, deadline = secrets.token_bytes(8), time.monotonic() + self._patience
        users, owner = numbered(events.user)
        with ExitStack() as turn:
            for attempt in count():
                if attempt == _CONFLICTS_BEFORE_PAUSING:  # or a large batch could lose to small ones for ever
                    turn.enter_context(self.shard.pausing_other_writers())
                state, old = self.shard.load(users)
                if state.backlog > journal_bytes:
                    settle_unless_busy(self.shard)
                commit, outcome = self._prepare(token, self._adopt(state), users, old, events, owner, moves, rejected)
                try:
                    self.shard.commit(commit)
                except Paused:
                    self._wait_for_turn(deadline)
                except Moved:
                    pass
                else:
                    break
        return outcome

    def _prepare(
        self,
        token: bytes,
        rule: Rule,
        users: list[str],
        old: Profiles,
        events: Events,
        owner: Array,
        moves: Sequence[Move],
        rejected: int,
    ) -> tuple[Commit, Array]:
        now = times.now()
        event_ids = old.event_ids.recent(now)
        sizes = np.bincount(np.concatenate([old.facts.owner, event_ids.owner]), minlength=len(users))
        outcome = np.where(sizes[owner] < MAX_PROFILE_RECORDS, Outcome.ACCEPTED, Outcome.REJECTED)
        named = np.flatnonzero((outcome == Outcome.ACCEPTED) & events.id.astype(bool))
        if len(named):
            event_ids, repeats = event_ids.admit(events[named], owner[named], now)
            outcome[named[repeats]] = Outcome.DUPLICATE
        if outcome.any():
            events, owner = events[outcome == Outcome.ACCEPTED], owner[outcome == Outcome.ACCEPTED]

        items, (names, codes) = self.shard.items, numbered(events.item)
        facts = learn(old.facts, events, owner, items.number(names)[codes], rule)
        change = deltas(rate(Evidence(old.facts), rule, items.names), rate(Evidence(facts), rule, items.names))

        tally = np.bincount(outcome, minlength=len(Outcome)).tolist()
        counts = {
            "events": tally[Outcome.ACCEPTED],
            "duplicates": tally[Outcome.DUPLICATE],
            "rejected": tally[Outcome.REJECTED] + rejected,
            "users": old.versions.count(NO_VERSION),
        }
        return Commit(token, rule, users, Profiles(old.versions, facts, event_ids), change, moves, counts), outcome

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
