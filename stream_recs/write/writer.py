"""The write path for events: each goes to its user's shard, and into that user's profile unless it is a repeat."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from stream_recs.api.errors import SettingsError, StoreError
from stream_recs.api.events import PLACEHOLDER_USERS, TYPES, Checked, Events, LogFile, check_records, times
from stream_recs.api.events.rows import as_rows
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import among, numbered
from stream_recs.model.facts import learn
from stream_recs.model.ledger import MADE_UP_ID, senders_of
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.ledgers import Reach
from stream_recs.store.shard import USERS_PER_COMMIT, CommitInDoubt, Loaded, Move, Shard, SourceConflict
from stream_recs.store.sources import is_read_otherwise, undated_time
from stream_recs.write.screening import MAX_RATERS, READ_OTHERWISE, Screened, screen
from stream_recs.write.training import Training
from stream_recs.write.transaction import JOURNAL_BYTES, Rules, ShardWriter

EVENTS_PER_COMMIT = 20_000  # which keeps the call to Redis short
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
    name: Callable[[int], str] | None = None  # an event's place in its source, by its place in the input
    journal_bytes: int = JOURNAL_BYTES
    training: Training = Training.IN_SPARE_TIME
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class _Batch:
    """Some of a caller's events, and where to note what becomes of them."""

    events: Events
    indexes: Array  # in `outcomes`
    outcomes: Outcomes

    def __getitem__(self, which: Array) -> "_Batch":
        """`which` marks events."""
        return self if which.all() else _Batch(self.events[which], self.indexes[which], self.outcomes)

    def note(self, outcome: Array | Outcome, causes: Mapping[int, str] = {}) -> None:
        self.outcomes.outcome[self.indexes] = outcome
        self.outcomes.causes.update({int(self.indexes[index]): cause for index, cause in causes.items()})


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
        self._rules = Rules(given_rule)
        self._patience = patience

    @cached_property
    def shard_writers(self) -> list[ShardWriter]:
        self.namespace.lay_out()
        return [ShardWriter(shard, self._rules, self._patience) for shard in self.namespace.shards]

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
            training = Training.SPARINGLY if is_busy else Training.IN_SPARE_TIME
            origin = Origin(left_out={"rejected": len(checked.rejected)}, training=training, dry_run=dry_run)
            self._write(_Batch(checked.events.timed(times.now()), checked.indexes, outcomes), origin)
        except (StoreError, SettingsError) as error:
            return replace(outcomes, failure=error)
        return outcomes

    def apply(self, events: Events, origin: Origin | None = None, shard: Shard | None = None) -> Outcomes:
        """Commits valid events: timed live ones, or rows of files.

        A source that has a position applies each `shard`'s events by themselves, in one commit with that shard's
        own position.
        """
        outcomes = Outcomes.unsent(len(events))
        self._write(_Batch(events, np.arange(len(events)), outcomes), origin or Origin(), shard)
        return outcomes

    def dry_run(self, rows: Events) -> Outcomes:
        """Which rows of a file are repeats, and the cause for each that cannot be told from one. Stores nothing."""
        if not any(shard.state().events for shard in self.namespace.shards):
            return Outcomes(np.broadcast_to(np.int8(Outcome.ACCEPTED), len(rows)), {})
        return self.apply(rows, Origin(dry_run=True))

    def _checked(self, records: Sequence[object]) -> Checked:
        """Built-in types are valid under any rule, and a lone shard gives its rule with the profiles."""
        types = self._rules.current.event_types
        checked = check_records(records, types, self.placeholders)
        needs_rule = checked.rejected or types != TYPES or len(self.shard_writers) > 1
        if needs_rule and (stored := self.rule().event_types) != types:
            return check_records(records, stored, self.placeholders)
        return checked

    def _write(self, given: _Batch, origin: Origin, shard: Shard | None = None) -> None:
        batch = self._with_files_known(given, origin) if given.events.ordinal.any() else given
        rejected = len(given.events) - len(batch.events)
        if rejected:
            origin = replace(origin, left_out=Counter(origin.left_out) + Counter(rejected=rejected))
        if shard:
            self._commit(self.shard_writers[shard.index], batch, origin)
        else:
            self._spread(batch, origin)

    def _with_files_known(self, batch: _Batch, origin: Origin) -> _Batch:
        """Gives undated rows their file's time, and rejects those of a file that was applied under another mapping."""
        home = self.shard_writers[0].shard
        events = batch.events
        is_wanted = np.ones(len(events), bool)
        files: list[LogFile | None]
        files, file_of_row = numbered(events.file)
        for number, file in enumerate(files):
            if not file:
                continue
            own = file_of_row == number
            if is_read_otherwise(home, file, dry_run=origin.dry_run) and not file.as_new:
                batch.outcomes.reject(dict.fromkeys(batch.indexes[own].tolist(), READ_OTHERWISE))
                is_wanted &= ~own
            elif (undated := own & events.undated).any():
                time = undated_time(home, file, times.now(), dry_run=origin.dry_run)
                events = replace(events, time=np.where(undated, time, events.time))
        return replace(batch, events=events)[is_wanted]

    def _spread(self, batch: _Batch, origin: Origin) -> None:
        """Commits each shard's events. No position would show that a failover lost them, so it waits for a replica."""
        shard_writers = self.shard_writers
        shard_of = self.namespace.shard_indexes(batch.events.user)
        for shard_writer in shard_writers:
            own = batch[shard_of == shard_writer.shard.index]
            if not len(own.events) and not any(origin.left_out.values()):
                continue
            for part in _commit_sized(own):
                try:
                    self._commit(shard_writer, part, origin)
                    if not origin.dry_run:
                        shard_writer.shard.await_replica()
                except CommitInDoubt:
                    part.note(Outcome.IN_DOUBT)
                    raise
                origin = replace(origin, left_out={})

    def _commit(self, shard_writer: ShardWriter, batch: _Batch, origin: Origin) -> None:
        with shard_writer.transaction(origin.journal_bytes) as transaction:
            while not transaction.is_committed:
                users, owner = numbered(batch.events.user)
                reach = Reach.of_events(batch.events, owner, len(users))
                loaded = transaction.load(list(map(key_of_user, users)), reach)
                old = loaded.profiles
                rule = transaction.rule

                full_items = self._at_full_items(shard_writer, loaded, batch.events, owner)
                screened = screen(old, batch.events, owner, rule, full_items)
                accounts = np.array([person.into for person in old.people], object)[owner]
                of_guests = accounts.astype(bool) & (screened.outcome == Outcome.ACCEPTED)
                if of_guests.any():
                    self._forward(batch[of_guests], accounts[of_guests], shard_writer.shard, origin)
                    batch = batch[~of_guests]
                    continue
                if origin.dry_run:
                    break

                new = _with_events(old, users, batch.events, owner, screened, shard_writer.shard, rule)
                found = np.bincount(screened.outcome, minlength=len(Outcome)).tolist()
                counts = Counter({name: found[one] for one, name in _COUNTERS.items()}) + Counter(origin.left_out)
                transaction.commit(new, counts, origin.moves, origin.training)
        batch.note(screened.outcome, screened.causes)

    def _at_full_items(self, shard_writer: ShardWriter, loaded: Loaded, events: Events, owner: Array) -> Array:
        """Marks the events that would add a user to an item that has this shard's share of the most raters."""
        limit = MAX_RATERS // len(self.shard_writers)
        if loaded.state.users < limit:
            return np.zeros(len(events), bool)
        item = np.array([shard_writer.shard.items.numbers.get(name, -1) for name in events.item], np.int64)
        is_own = among((owner << 32) | item, loaded.profiles.facts.key >> 8)
        is_full: Array = np.isin(item, np.flatnonzero(shard_writer.users_by_item() >= limit)) & ~is_own
        return is_full

    def _forward(self, batch: _Batch, accounts: Array, guests_shard: Shard, origin: Origin) -> None:
        """Commits merged guests' events as their accounts'.

        An account may be in another shard, so its events cannot be in the commit that moves their source. They go
        first, with ids from their places in the source: after a crash between the two, they are repeats.
        """
        sources = [move.source for move in origin.moves]
        expected = [move.before for move in origin.moves]
        if sources and guests_shard.positions(sources) != expected:
            raise SourceConflict("another process is applying the same source")
        events = batch.events
        events = replace(events, user=accounts, sender=np.where(events.sender, events.sender, senders_of(events.user)))
        if origin.name:
            events = with_made_up_ids(events, list(map(origin.name, batch.indexes.tolist())))
        self._spread(replace(batch, events=events), replace(origin, moves=(), left_out={}, name=None))


def with_made_up_ids(events: Events, names: Sequence[str]) -> Events:
    """Gives ids to the events that have none, which makes it safe to apply them apart from their source's position."""
    ids = [given or MADE_UP_ID + name for given, name in zip(events.id, names, strict=True)]
    return replace(events, id=np.array(ids, object))


def _commit_sized(batch: _Batch) -> Iterator[_Batch]:
    """The batch in parts that each fit one commit. A user's events keep their order."""
    if len(batch.events) <= min(USERS_PER_COMMIT, EVENTS_PER_COMMIT):
        yield batch
        return
    user = numbered(batch.events.user)[1]
    order = np.argsort(user, kind="stable")
    user = user[order]
    start = 0
    while start < len(order):
        end = min(start + EVENTS_PER_COMMIT, int(user.searchsorted(user[start] + USERS_PER_COMMIT)))
        own = np.sort(order[start:end])
        yield _Batch(batch.events.only(own), batch.indexes[own], batch.outcomes)
        start = end


def _with_events(
    old: Profiles, users: Sequence[str], events: Events, owner: Array, screened: Screened, shard: Shard, rule: Rule
) -> Profiles:
    """The profiles once the accepted events are in."""
    accepted = np.flatnonzero(screened.outcome == Outcome.ACCEPTED)
    events = events.only(accepted)
    owner = owner[accepted]
    names, codes = numbered(events.item)
    item = shard.items.number(names)[codes]
    shard.first_times.note_events(item, events.time, events.user)
    active = np.bincount(owner, minlength=len(users)).astype(bool).tolist()
    people = [
        msgspec.structs.replace(person, name=name) if is_active and not person.name else person
        for person, name, is_active in zip(old.people, users, active, strict=True)
    ]
    facts = learn(old.facts, events, owner, item, rule)
    return Profiles(old.keys, people, facts, screened.event_ids, screened.ledger)
