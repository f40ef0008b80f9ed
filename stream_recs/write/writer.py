"""The write path for events, in five steps.

1. Check them (`api/events/validation.py`).
2. Load their users' profiles, shard by shard.
3. Screen out repeats and erased users' events (`screening.py`).
4. Update the profiles (`updating.py`).
5. Commit the profiles with the tables' deltas (`transaction.py`), or go back to 2 if another writer came between.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from stream_recs.api import times
from stream_recs.api.errors import SettingsError, StoreError
from stream_recs.api.events import PLACEHOLDER_USERS, TYPES, Checked, Events, LogFile, check_records
from stream_recs.api.events.rows import as_rows
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.rule import Rule
from stream_recs.arrays import Mask, Owners, Texts
from stream_recs.arrays.grouping import among, numbered
from stream_recs.model.ledger import senders_of
from stream_recs.model.profiles import key_of_user
from stream_recs.store.commits import Loaded
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.shard import CommitInDoubt, Shard, SourceConflict
from stream_recs.store.upkeep.compaction import compact_unless_busy
from stream_recs.write.batches import EVENTS_PER_COMMIT, Batch, Origin, with_made_up_ids
from stream_recs.write.file_rows import with_files_known
from stream_recs.write.retiring import Sweeper
from stream_recs.write.screening import MAX_RATERS, Screened, screen
from stream_recs.write.training import Training
from stream_recs.write.transaction import BULK_JOURNAL_BYTES, Rules, ShardWriter
from stream_recs.write.updating import updated

_SMALL_BATCH = 400
_COUNTERS = {
    Outcome.ACCEPTED: "events",
    Outcome.DUPLICATE: "duplicates",
    Outcome.IGNORED: "ignored",
    Outcome.REJECTED: "rejected",
}


class Writer:
    """For one thread at a time. Any number of writers may share a store."""

    def __init__(
        self,
        namespace: Namespace,
        given_rule: Mapping[str, Any],
        patience: float = math.inf,
        placeholders: Collection[str] = PLACEHOLDER_USERS,
    ) -> None:
        """`patience` is how many seconds to wait while `verify`, `rebuild` or `backup` has paused writers."""
        self.namespace = namespace
        self.placeholders = placeholders
        self.turn: Callable[[], AbstractContextManager[object]] = nullcontext  # within which it stores a small batch
        self.aside: Executor | None = None  # on which it compacts, if not between its commits
        self._rules = Rules(given_rule)
        self._patience = patience
        self._sweeper = Sweeper(namespace)

    @cached_property
    def shard_writers(self) -> list[ShardWriter]:
        self.namespace.lay_out()
        return [ShardWriter(shard, self._rules, self._patience, self.aside) for shard in self.namespace.shards]

    def rule(self) -> Rule:
        """The stored rule, or the given one where none is stored yet."""
        for shard in self.namespace.shards:
            state = shard.state()
            if state.rule:
                break
        return self._rules.adopt(state)

    def ingest(
        self,
        records: Sequence[object],
        is_busy: bool = False,
        file: LogFile | None = None,
        dry_run: bool = False,
    ) -> Outcomes:
        """Validates and applies live events, or rows of a `file`. After a failure, the outcomes say what to resend."""
        outcomes = Outcomes.unsent(len(records))
        try:
            checked = as_rows(self._checked(records), records, file) if file else self._checked(records)
            outcomes.reject(checked.rejected)
            training = Training.SPARINGLY if is_busy else Training.ORDINARILY
            origin = Origin(left_out={"rejected": len(checked.rejected)}, training=training, dry_run=dry_run)
            batch = Batch(checked.events.timed(times.now()), checked.indexes, outcomes)
            with self.turn() if len(records) < _SMALL_BATCH else nullcontext():
                self._write(batch, origin)
        except (StoreError, SettingsError) as error:
            return replace(outcomes, failure=error)
        return outcomes

    def ingest_checked(self, checked: Checked) -> Outcomes:
        """The same for the live events of a data frame, which may be millions."""
        size = max(int(checked.indexes.max(initial=-1)), max(checked.rejected, default=-1)) + 1
        outcomes = Outcomes(np.full(size, Outcome.SKIPPED, np.int8), {})
        outcomes.outcome[checked.indexes] = Outcome.UNSENT
        outcomes.reject(checked.rejected)
        origin = Origin(left_out={"rejected": len(checked.rejected)})
        is_bulk = len(checked.events) > EVENTS_PER_COMMIT
        if is_bulk:
            origin = replace(origin, journal_bytes=BULK_JOURNAL_BYTES, training=Training.NOT)
        try:
            self._write(Batch(checked.events.timed(times.now()), checked.indexes, outcomes), origin)
            for shard in self.namespace.shards if is_bulk else ():
                compact_unless_busy(shard)
        except (StoreError, SettingsError) as error:
            return replace(outcomes, failure=error)
        return outcomes

    def apply(self, events: Events, origin: Origin | None = None, shard: Shard | None = None) -> Outcomes:
        """Commits valid events: timed live ones, or rows of files.

        A source that has a position applies each `shard`'s events by themselves, in one commit with that shard's
        own position.
        """
        outcomes = Outcomes.unsent(len(events))
        self._write(Batch(events, np.arange(len(events)), outcomes), origin or Origin(), shard)
        return outcomes

    def sweep(self) -> None:
        """Retires all that is due in users' trails."""
        while not self._sweeper.step(self.shard_writers, times.now()):
            pass

    def dry_run(self, rows: Events) -> Outcomes:
        """Which rows of a file are repeats, and the cause for each that cannot be told from one. Stores nothing."""
        if not any(shard.state().events for shard in self.namespace.shards):
            return Outcomes(np.broadcast_to(np.int8(Outcome.ACCEPTED), len(rows)), {})
        return self.apply(rows, Origin(dry_run=True))

    def _checked(self, records: Sequence[object]) -> Checked:
        """Checks records against the known types, and again if the stored rule turns out to have others."""
        types = self._rules.current.event_types
        checked = check_records(records, types, self.placeholders)
        # Built-in types are valid under any rule, and a lone shard gives its rule with the profiles.
        if not checked.rejected and types == TYPES and len(self.shard_writers) == 1:
            return checked
        stored_types = self.rule().event_types
        return checked if stored_types == types else check_records(records, stored_types, self.placeholders)

    def _write(self, given: Batch, origin: Origin, shard: Shard | None = None) -> None:
        batch = given
        if given.events.ordinal.any():
            batch = with_files_known(given, self.shard_writers[0].shard, dry_run=origin.dry_run)
            rejected = Counter(rejected=len(given.events) - len(batch.events))
            origin = replace(origin, left_out=Counter(origin.left_out) + rejected)
        if shard:
            self._commit(self.shard_writers[shard.index], batch, origin)
        else:
            self._commit_by_shard(batch, origin)
        if origin.is_in_time_order and not origin.dry_run:
            with suppress(StoreError):  # the events are stored, and the next ones try again
                self._sweeper.step(self.shard_writers, int(batch.events.time.max(initial=0)))

    def _commit_by_shard(self, batch: Batch, origin: Origin) -> None:
        """Waits for a replica after each commit, since no position would show that a failover had lost it."""
        shard_writers = self.shard_writers
        shard_of = self.namespace.shard_indexes(batch.events.user)
        for shard_writer in shard_writers:
            own = batch[shard_of == shard_writer.shard.index]
            if not len(own.events) and not any(origin.left_out.values()):
                continue
            for part in own.commit_sized():
                try:
                    self._commit(shard_writer, part, origin)
                    if not origin.dry_run:
                        shard_writer.shard.await_replica()
                except CommitInDoubt:
                    part.note(Outcome.IN_DOUBT)
                    raise
                origin = replace(origin, left_out={})

    def _commit(self, shard_writer: ShardWriter, batch: Batch, origin: Origin) -> None:
        with shard_writer.transaction(origin.journal_bytes) as transaction:
            while not transaction.is_committed:
                events = batch.events
                users, owner = numbered(events.user)
                loaded = transaction.load(list(map(key_of_user, users)), Reach.of_events(events, owner, len(users)))
                old = loaded.profiles

                full_items = self._at_full_items(shard_writer, loaded, events, owner)
                screened = screen(old, events, owner, transaction.rule, full_items)
                accounts = np.array([person.into for person in old.people], object)[owner]
                of_guests = accounts.astype(bool) & (screened.outcome == Outcome.ACCEPTED.value)
                if of_guests.any():
                    self._forward(batch[of_guests], accounts[of_guests], shard_writer.shard, origin)
                    batch = batch[~of_guests]
                    continue
                if origin.dry_run:
                    break

                new = updated(old, users, events, owner, screened, shard_writer.shard, transaction.rule)

                counts = _counts(events, screened, transaction.rule) + Counter(origin.left_out)
                transaction.commit(new, counts, origin.moves, origin.training)
        batch.note(screened.outcome, screened.causes)

    def _at_full_items(self, shard_writer: ShardWriter, loaded: Loaded, events: Events, owner: Owners) -> Mask:
        """Marks the events that would add a user to an item that has this shard's share of the most raters."""
        limit = MAX_RATERS // len(self.shard_writers)
        if loaded.state.users < limit:
            return np.zeros(len(events), bool)
        item = np.array([shard_writer.shard.items.numbers.get(name, -1) for name in events.item], np.int64)
        is_own = among((owner << 32) | item, loaded.profiles.facts.pair)
        is_full: Mask = np.isin(item, np.flatnonzero(shard_writer.users_by_item() >= limit)) & ~is_own
        return is_full

    def _forward(self, batch: Batch, accounts: Texts, guests_shard: Shard, origin: Origin) -> None:
        """Commits merged guests' events as their accounts'.

        An account may be in another shard, so its events cannot be in the commit that moves their source. They go
        first, with ids from their positions in the source: after a crash between the two, they are repeats.
        """
        sources = [move.source for move in origin.moves]
        if sources and guests_shard.positions(sources) != [move.before for move in origin.moves]:
            raise SourceConflict("another process is applying the same source")
        events = batch.events
        events = replace(events, user=accounts, sender=np.where(events.sender, events.sender, senders_of(events.user)))
        if origin.name:
            events = with_made_up_ids(events, list(map(origin.name, batch.indexes.tolist())))
        self._commit_by_shard(replace(batch, events=events), replace(origin, moves=(), left_out={}, name=None))


def _counts(events: Events, screened: Screened, rule: Rule) -> Counter[str]:
    """What a commit adds to the store's counters."""
    found = np.bincount(screened.outcome, minlength=len(Outcome)).tolist()
    counts = Counter({name: found[outcome] for outcome, name in _COUNTERS.items()})
    is_accepted = screened.outcome == Outcome.ACCEPTED.value
    counts["impressions"] = int(np.count_nonzero(is_accepted & rule.are_impressions(events.type)))
    counts["unreadable"] = int(np.count_nonzero(is_accepted & events.unreadable))
    return counts
