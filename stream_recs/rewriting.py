"""The one way in which anything changes: profiles are edited, their table deltas follow, and one commit stores both."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from stream_recs.errors import SettingsError, StoreError
from stream_recs.learning import Learner, Teaching
from stream_recs.model.evidence import Evidence
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.model.ratings import rate
from stream_recs.model.rule import Rule
from stream_recs.model.tables import deltas
from stream_recs.model.trends import latest_users
from stream_recs.store.numbering import Numbering
from stream_recs.store.settling import settle_unless_busy
from stream_recs.store.shard import Commit, Loaded, Move, Paused, Shard
from stream_recs.store.shard_view import ShardView
from stream_recs.store.state import Moved, State

JOURNAL_BYTES = 16 << 20  # past this it is settled: a longer one makes writes cheaper and cold reads dearer
BULK_JOURNAL_BYTES = 192 << 20  # for a replay or restore: a few long journals cost far less than many short ones
_CONFLICTS_BEFORE_PAUSING = 3

# Gives the new profiles, and what to add to the store's counters.
Edit = Callable[[Profiles, Rule], tuple[Profiles, Counter[str]]]


class Rules:
    """The rule that a process writes by: the stored one, which its own settings must not contradict."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given, self.current = given, Rule().changed(given)

    def adopt(self, state: State) -> Rule:
        if (stored := state.stored_rule) and stored != self.current:
            if stored.changed(self._given) != stored:
                raise SettingsError(
                    "the [ratings] settings differ from those stored with the tables: "
                    "run `stream-recs rebuild` to apply them, or leave them out to use the stored ones"
                )
            self.current = stored
        return self.current


class Rewriter:
    """Of one shard, for one thread at a time. Any number may share it."""

    def __init__(self, shard: Shard, rules: Rules, patience: float) -> None:
        self.shard, self._rules, self._patience = shard, rules, patience
        self._idle_since = time.monotonic()
        self._learner = Learner(ShardView(shard, rules.current))
        self._numbering = Numbering(shard.connection, shard.keys)

    def rewrite(
        self,
        keys: Sequence[str],
        edit: Edit,
        moves: Sequence[Move] = (),
        journal_bytes: int = JOURNAL_BYTES,
        *,
        teaching: Teaching = Teaching.NOT,
    ) -> None:
        """Commits the edit of the profiles that have these keys. After a conflict, the edit is made again."""
        token, deadline = secrets.token_bytes(8), time.monotonic() + self._patience
        self._learner.spare_seconds += time.monotonic() - self._idle_since
        with ExitStack() as turn:
            for attempt in count():
                if attempt >= _CONFLICTS_BEFORE_PAUSING:  # or a large batch could lose to small ones for ever
                    turn.enter_context(self.shard.lease(self.shard.keys.pause, wait=False))
                loaded = self.shard.load(keys)
                if loaded.state.backlog > journal_bytes:
                    settle_unless_busy(self.shard)
                try:
                    self.shard.commit(self._prepared(token, loaded, edit, moves, teaching))
                    break
                except Paused:
                    self._wait_for_turn(deadline)
                except Moved:
                    self._numbering.start_afresh()
        self._idle_since = time.monotonic()

    def _prepared(self, token: bytes, loaded: Loaded, edit: Edit, moves: Sequence[Move], teaching: Teaching) -> Commit:
        old, rule, blend = loaded.profiles, self._rules.adopt(loaded.state), None
        new, counts = edit(old, rule)
        new = replace(new, people=self._numbering.assigned(new))
        before, after = (rate(Evidence(side.facts), rule, self.shard.items.names) for side in (old, new))
        if counts["events"] and teaching is not Teaching.NOT:
            blend, counts["lessons"], counts["hits"] = self._learner.learn(
                loaded.state, new.keys, before, after, teaching
            )
        had, has = (np.array([person.number for person in side.people], np.int64) for side in (old, new))
        counts["users"] = int(np.count_nonzero(has != UNNUMBERED)) - int(np.count_nonzero(had != UNNUMBERED))
        changes = deltas(before, after, np.maximum(had, has))
        return Commit(token, rule, loaded, new, changes, moves, counts, latest_users(new.keys, after), blend)

    def _wait_for_turn(self, deadline: float) -> None:
        while self.shard.is_paused():
            if time.monotonic() > deadline:
                raise StoreError("writes are paused while `verify`, `rebuild` or `backup` runs")
            time.sleep(0.01)
