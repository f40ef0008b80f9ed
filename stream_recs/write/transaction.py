"""The one way in which anything changes: profiles are edited, their table deltas follow, and one commit stores both."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from stream_recs.api.errors import SettingsError, StoreError
from stream_recs.api.rule import Rule
from stream_recs.arrays import Counts
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.model.ratings import Rated
from stream_recs.model.results import result_change
from stream_recs.model.results.terms import Results
from stream_recs.model.tables import deltas, trail_deltas
from stream_recs.model.tables.trends import latest_users
from stream_recs.read.totals import totals_of
from stream_recs.store.commits import Commit, Loaded, Move
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.schema.results import StoredResults
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.schema.user_numbers import Numbering
from stream_recs.store.shard import Answer, Shard
from stream_recs.store.upkeep.compaction import Compactor
from stream_recs.store.upkeep.migration import migrate
from stream_recs.store.views.shard_view import ShardView
from stream_recs.write.examples import Change
from stream_recs.write.training import Trainer, Training

JOURNAL_BYTES = 16 << 20  # past this it is compacted: a longer one makes writes cheaper and cold reads dearer
BULK_JOURNAL_BYTES = 192 << 20  # for a replay or restore: a few long journals cost far less than many short ones
_CONFLICTS_BEFORE_PAUSING = 3
_RESULTS_PER_COMMIT = 5000


class Rules:
    """The rule that a process writes by: the stored one, which its own settings must not contradict."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self.current = Rule().changed(given)

    def adopt(self, state: State) -> Rule:
        stored = state.stored_rule
        if stored and stored != self.current:
            if stored.changed(self._given) != stored:
                raise SettingsError(
                    "the [ratings] settings differ from those stored with the tables: "
                    "run `stream-recs rebuild` to apply them, or leave them out to use the stored ones"
                )
            self.current = stored
        return self.current


class ShardWriter:
    """What one thread needs to change the profiles of one shard. Any number of them may share the shard."""

    def __init__(self, shard: Shard, rules: Rules, patience: float, aside: Executor | None = None) -> None:
        self.shard = shard
        self.compactor = Compactor(shard, aside)
        self.rules = rules
        self.patience = patience
        self._view = ShardView(shard, rules.current)
        self.trainer = Trainer(self._view)
        self.numbering = Numbering(shard.connection, shard.keys)

    @contextmanager
    def transaction(self, journal_bytes: int = JOURNAL_BYTES) -> Iterator["Transaction"]:
        with ExitStack() as leases:
            yield Transaction(self, journal_bytes, leases)

    def add_results(self, results: Results, *, are_fixed: bool) -> None:
        counts = list(results.items())
        for at in range(0, len(counts), _RESULTS_PER_COMMIT):
            some = dict(counts[at : at + _RESULTS_PER_COMMIT])
            with self.transaction() as transaction:
                while not transaction.is_committed:
                    transaction.commit_results(StoredResults({}, some) if are_fixed else StoredResults(some, {}))

    def users_by_item(self) -> Counts:
        while True:
            with suppress(StaleRead):
                self._view.refresh()
                return totals_of(self._view).users


class Transaction:
    """Load some profiles, edit them and commit, until `is_committed`: a commit is refused if they have changed."""

    def __init__(self, shard_writer: ShardWriter, journal_bytes: int, leases: ExitStack) -> None:
        self._shard_writer = shard_writer
        self._shard = shard_writer.shard
        self._journal_bytes = journal_bytes
        self._leases = leases
        self._deadline = time.monotonic() + shard_writer.patience
        self._refusals = 0
        self.is_committed = False

    def load(self, keys: Sequence[str], reach: Reach | None = None) -> Loaded:
        """By default, the profiles have their whole ledgers."""
        if self._refusals >= _CONFLICTS_BEFORE_PAUSING:  # or a large batch could lose to small ones for ever
            self._leases.enter_context(self._shard.lease(self._shard.keys.pause, wait=False))
        self._loaded = self._shard.load(keys, reach or Reach.whole(len(keys)))
        if self._loaded.state.format < FORMAT:
            migrate(self._shard)
        self._shard_writer.compactor.keep_within(self._journal_bytes, self._loaded.state)
        self.rule = self._shard_writer.rules.adopt(self._loaded.state)
        return self._loaded

    def commit(
        self,
        new: Profiles,
        counts: Mapping[str, int] = {},
        moves: Sequence[Move] = (),
        training: Training = Training.NOT,
        *,
        keeps_results: bool = False,
    ) -> None:
        """Stores what replaces the loaded profiles, with the tables' deltas. `counts` add to the store's counters.

        With `keeps_results`, what the profiles no longer give of the results becomes fixed totals.
        """
        commit = self._prepared(new, Counter(counts), moves, training)
        if keeps_results:
            live = commit.results.live
            commit = replace(commit, results=StoredResults(live, {count: -amount for count, amount in live.items()}))
        self._send(commit)

    def commit_results(self, change: StoredResults) -> None:
        """Adds to the results directly, as only a rebuild or a restore may."""
        loaded = self.load([])
        self._send(Commit(secrets.token_bytes(8), self.rule, loaded, loaded.profiles, results=change))

    def _send(self, commit: Commit) -> None:
        answer = self._shard.commit(commit)
        self.is_committed = answer is Answer.STORED
        self._refusals += not self.is_committed
        if answer is Answer.CONFLICT:
            self._shard_writer.numbering.start_afresh()
        while answer is Answer.PAUSED and self._shard.is_paused():
            if time.monotonic() > self._deadline:
                raise StoreError("writes are paused while `verify`, `rebuild` or `backup` runs")
            time.sleep(0.01)

    def _prepared(self, new: Profiles, counts: Counter[str], moves: Sequence[Move], training: Training) -> Commit:
        loaded = self._loaded
        old = loaded.profiles
        unchanged = Commit(secrets.token_bytes(8), self.rule, loaded, old)
        if self._shard.items.numbering != loaded.state.numbering:  # a `rebuild` came between, so it will be refused
            return unchanged
        new = replace(new, people=self._shard_writer.numbering.assigned(new))
        commit = replace(
            unchanged,
            profiles=new,
            deltas=trail_deltas(old, new, self.rule),
            moves=moves,
            counts=counts,
            latest=latest_users(new),
            results=StoredResults(result_change(old, new, self.rule), {}),
        )
        return commit if new.facts is old.facts else self._with_ratings(commit, training)

    def _with_ratings(self, commit: Commit, training: Training) -> Commit:
        """Rates the old and the new profiles, and adds the difference that they make to each table."""
        old = commit.loaded.profiles
        new = commit.profiles
        before = Rated.of(old.facts, self.rule, self._shard.items.names)
        after = Rated.of(new.facts, self.rule, self._shard.items.names)
        change = Change(old, new, before.ratings, after.ratings)
        counts = Counter(commit.counts)
        trained = self._shard_writer.trainer.train(commit.loaded.state, change, counts["events"], training)

        old_numbers = np.array([person.number for person in old.people], np.int64)
        new_numbers = np.array([person.number for person in new.people], np.int64)
        counts["users"] = int(np.sum(new_numbers != UNNUMBERED)) - int(np.sum(old_numbers != UNNUMBERED))
        counts["lessons"] = trained.examples
        counts["hits"] = trained.hits
        all_deltas = {**deltas(before, after, np.maximum(old_numbers, new_numbers)), **commit.deltas}
        return replace(commit, deltas=all_deltas, counts=counts, blend=trained.blend)
