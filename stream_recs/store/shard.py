"""One shard's profiles, sources and atomic commit."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from stream_recs.api.errors import StoreError, StreamRecsError
from stream_recs.arrays import ItemNumbers, UserNumbers
from stream_recs.model.ledger import Ledger
from stream_recs.model.profiles import Person, Profiles
from stream_recs.model.tables import Table
from stream_recs.store.commits import Commit, Loaded, arguments_of, keys_of
from stream_recs.store.connection.client import Connection, Unreachable
from stream_recs.store.connection.leases import Leases
from stream_recs.store.guard import LossDetector, Seen
from stream_recs.store.schema.first_times import FirstTimes
from stream_recs.store.schema.items import Items
from stream_recs.store.schema.keys import Keys
from stream_recs.store.schema.ledgers import Archives, Reach, chunk_names, unpack_chunks
from stream_recs.store.schema.profiles import (
    PackedProfile,
    decode_profiles,
    unpack_ledger,
    unpack_profiles,
)
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.tables.rows import StoredTable

USERS_PER_COMMIT = 3900  # each has a key, and some managed services take under 4,000 arguments
USERS_PER_READ = 2000


class Answer(Enum):
    """What Redis says to a commit."""

    STORED = b"stored"
    CONFLICT = b"conflict"  # something that it was made from has changed
    PAUSED = b"paused"  # another process has the store to itself for a while


class SourceConflict(StreamRecsError):
    """Another process has applied events from the same source since its position was read."""


class CommitInDoubt(StoreError):
    """The connection failed during a commit, which may or may not have been stored."""


class _Renumbering(NamedTuple):
    """How the last `rebuild` changed the item numbers."""

    numbering: str  # the token of the new numbers
    new_numbers: ItemNumbers  # by old number


class Shard:
    """Reads and commits the part of a namespace that one hash tag holds. For one thread at a time."""

    def __init__(
        self, connection: Connection, keys: Keys, index: int, layout: str, replacing: str, guard: LossDetector | None
    ) -> None:
        """`replacing` is the token of the restore that this process is doing, if any."""
        self.connection = connection
        self.keys = keys
        self.index = index
        self.layout = layout
        self._replacing = replacing
        self.items = Items(connection, self.keys)
        self.first_times = FirstTimes(connection, self.keys, self.items)
        self._guard = guard
        self._renumbering = _Renumbering("", np.empty(0, np.int32))
        self._leases = Leases(connection)
        self._last_commit = ""
        self._last_state: tuple[list[bytes], State] = ([], State())

    def twin(self) -> "Shard":
        """The same shard, for another thread."""
        return Shard(self.connection, self.keys, self.index, self.layout, self._replacing, self._guard)

    def load(self, keys: Sequence[str] = (), reach: Reach | None = None) -> Loaded:
        """Reads the state and some profiles, and catches `items` up. With a `reach`, also ledgers that far back."""
        profiles = None
        while profiles is None:
            state, stored = self._load(keys)
            self.items.catch_up(state.items)
            packed = decode_profiles(stored)
            profiles = self._unpacked(keys, packed, state)
        if reach is None:
            return Loaded(state, profiles, stored, Archives())
        archives = self._archives(keys, packed, reach)
        ledger = unpack_ledger(packed, profiles.facts, self.items.names)
        if archives.read:
            ledger = Ledger.join([unpack_chunks(archives.read), ledger])
        return Loaded(state, replace(profiles, ledger=ledger), stored, archives)

    def peek(self, keys: Sequence[str]) -> Profiles:
        """Some profiles, leaving `items` as it is. Raises `StaleRead` if the items have been numbered anew."""
        state, stored = self._load(keys)
        profiles = self._unpacked(keys, decode_profiles(stored), state)
        if profiles is None:
            raise StaleRead
        return profiles

    def person(self, key: str) -> Person:
        _, stored = self._load([key])
        return decode_profiles(stored)[0].person

    def _unpacked(self, keys: Sequence[str], packed: Sequence[PackedProfile], state: State) -> Profiles | None:
        """The profiles, with the item numbers of `items`. None if a `rebuild` has changed those since the read."""
        if state.numbering != self.items.numbering:
            return None
        profiles = unpack_profiles(keys, packed)
        is_outdated = [
            bool(profile.facts or profile.trail) and profile.numbering != state.numbering for profile in packed
        ]
        if not any(is_outdated):
            return profiles
        new_numbers = self._new_item_numbers(keys, state)
        if new_numbers is None:
            return None
        outdated = np.array(is_outdated)
        return profiles.renumbered(
            lambda owner, item: np.where(outdated[owner], new_numbers.take(item, mode="clip"), item)
        )

    def _new_item_numbers(self, keys: Sequence[str], state: State) -> ItemNumbers | None:
        """Each item's number in `state`, by its number before the last `rebuild`. None if `state` is out of date."""
        if self._renumbering.numbering != state.numbering:
            stored = self.connection.command("GET", self.keys.renumbered)
            if self.state().numbering != state.numbering:
                return None
            if stored is None:
                state_now, _ = self._load(keys)
                if state_now != state:
                    return None
                raise StoreError("a profile names items by numbers that the store no longer has: restore a backup")
            self._renumbering = _Renumbering(state.numbering, np.frombuffer(stored, "<i4"))
        return self._renumbering.new_numbers

    def _archives(self, keys: Sequence[str], packed: Sequence[PackedProfile], reach: Reach) -> Archives:
        """Reads the ledgers' chunks within `reach`. They change only with their profile, so its version guards them."""
        known = {owner: profile.archive for owner, profile in enumerate(packed) if profile.archive}
        read = {}
        for owner, archive in known.items():
            if reach.needs(owner, archive):
                chunks = self.connection.field_values(self.keys.ledgers, chunk_names(keys[owner], archive))
                read[owner] = [chunk for chunk in chunks if chunk]
        return Archives(known, read)

    def state(self, *, whatever_is_under_way: bool = False) -> State:
        state, _ = self._load((), checked=not whatever_is_under_way)
        return state

    def _load(self, keys: Sequence[str], *, checked: bool = True) -> tuple[State, list[bytes]]:
        """The state and the stored profiles, read as one. A missing profile is empty."""
        seen = self.seen()
        meta, *parts = self.connection.script("load", [self.keys.meta, *map(self.keys.profile, keys)], [])
        state = self.checked_state(meta, seen) if checked else State.decode(meta)
        return state, [profile or b"" for part in parts for profile in part]

    def seen(self) -> Seen | None:
        return self._guard.seen(self.keys) if self._guard else None

    def checked_state(self, meta: list[bytes], seen: Seen | None) -> State:
        """`seen` is from before the hash was read. While that is unchanged, so is the very object."""
        known_meta, state = self._last_state
        if meta != known_meta:
            state = State.decode(meta)
            self._last_state = (meta, state)
        self._check_not_replaced(state)
        if self._guard:
            self._guard.check(self.connection, self.keys, state, seen)
        return state

    def _check_not_replaced(self, state: State) -> None:
        if state.replacing != self._replacing:
            raise StoreError("a restore or drop of this namespace is under way; if it was interrupted, run it again")
        if state.layout != self.layout and (state.layout or state.position):
            raise StoreError("this namespace now has other shards than when this process began: restart the process")

    def width(self, state: State, table: Table) -> int:
        """How many columns a table has."""
        return state.numbered if table is Table.RATERS else len(self.items)

    def table(self, state: State, table: Table) -> StoredTable:
        return StoredTable(self.connection, self.keys, state, table, self.width(state, table))

    def profile_keys(self) -> list[str]:
        prefix = self.keys.profile_prefix
        return [key.removeprefix(prefix) for key in self.connection.scan(prefix + "*", beside=self.keys.meta)]

    def all_profiles(self, keys: Sequence[str], *, with_ledgers: bool = False) -> Iterator[Profiles]:
        """The profiles with these keys, a batch at a time."""
        for at in range(0, len(keys), USERS_PER_READ):
            some = keys[at : at + USERS_PER_READ]
            yield self.load(some, Reach.whole(len(some)) if with_ledgers else None).profiles

    def keys_of_numbers(self, numbers: UserNumbers) -> list[str]:
        """The keys of users' profiles, by their numbers. That of a user who is gone is "", which no profile has."""
        return [(key or b"").decode() for key in self.connection.command("HMGET", self.keys.users, *numbers.tolist())]

    def trails_older_than(self, time: int, count: int) -> list[str]:
        """The keys of up to `count` profiles whose trails have met a list, and hold anything from before this time."""
        keys = self.connection.command("ZRANGEBYSCORE", self.keys.trails, "-inf", f"({time}", "LIMIT", 0, count)
        return [key.decode() for key in keys]

    def sources(self, prefix: str) -> dict[str, str]:
        """The positions of the sources whose names start with `prefix`."""
        return self.connection.fields(self.keys.sources, prefix + "*")

    def positions(self, sources: Sequence[str]) -> list[str]:
        """The positions of some sources, "" for those that have none."""
        return [(one or b"").decode() for one in self.connection.command("HMGET", self.keys.sources, *sources)]

    def first_positions(self, sources: Sequence[str], position: str) -> list[str]:
        """Gives `position` to those of the sources that have none, and returns the positions of all."""
        positions = self.connection.script("first_positions", [self.keys.sources], [position, *sources])
        return [one.decode() for one in positions]

    def commit(self, commit: Commit) -> Answer:
        """Stores the profiles, the tables' deltas and the sources' positions: all of them or none."""
        of_writer = {
            "previous": self._last_commit,
            "writer": self._leases.holder,
            "layout": self.layout,
            "replacing": self._replacing,
            "items": self.items.entries,
            "items_token": self.items.token,
        }
        answer = self._send_commit(commit, arguments_of(commit, of_writer))
        if answer is Answer.STORED:
            self._last_commit = commit.token.hex()
            if self._guard:
                self._guard.note_commit(self.connection, self.keys, commit.loaded.state)
        return answer

    def _send_commit(self, commit: Commit, arguments: Sequence[bytes]) -> Answer:
        keys = keys_of(commit, self.keys)
        is_removal = "removals" in commit.counts
        try:
            reply = self.connection.script("commit", keys, arguments, patience=2, even_if_full=is_removal)
        except Unreachable as error:
            raise CommitInDoubt(str(error)) from error
        if reply == b"source":
            raise SourceConflict("another process is applying the same source")
        return Answer(reply)

    def await_replica(self) -> None:
        """Waits until a replica, if there is one, has the last commit. Raises `CommitInDoubt` if it may be lost."""
        connection = self.connection
        last = self._last_commit
        try:
            connection.await_replica(self.keys.meta)
            may_be_lost = last and connection.nodes.has_replicas
            if may_be_lost and connection.command("ZSCORE", self.keys.commits, last) is None:
                raise Unreachable(f"{connection.name} failed over during the write")
        except StoreError as error:
            raise CommitInDoubt(str(error)) from error

    def packed_precision(self) -> bytes:
        """The precision of `auto`'s weights; empty until something has been learned."""
        return self.connection.command("GET", self.keys.precision) or b""

    def is_paused(self) -> bool:
        return bool(self.connection.command("EXISTS", self.keys.pause))

    def pausing_other_writers(self) -> AbstractContextManager[bool]:
        return self.lease(self.keys.pause, wait=True)

    def lease(self, key: str, *, wait: bool) -> AbstractContextManager[bool]:
        return self._leases.hold(key, wait=wait)


def states_of(shards: Sequence[Shard]) -> list[State]:
    """Reads the shards' states in one round trip, and catches their `items` up."""
    if not shards:
        return []
    seen = [shard.seen() for shard in shards]
    hashes = shards[0].connection.hashes([shard.keys.meta for shard in shards])
    states = [shard.checked_state(meta, before) for shard, meta, before in zip(shards, hashes, seen, strict=True)]
    for shard, state in zip(shards, states, strict=True):
        shard.items.catch_up(state.items)
    return [
        state if state.numbering == shard.items.numbering else shard.load().state
        for shard, state in zip(shards, states, strict=True)
    ]
