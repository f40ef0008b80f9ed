"""One shard's profiles, sources and atomic commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import StoreError, StreamRecsError
from stream_recs.model.blend import Blend
from stream_recs.model.profiles import UNNUMBERED, Profiles
from stream_recs.model.rule import Rule
from stream_recs.model.sparse import Delta
from stream_recs.model.tables import Table
from stream_recs.model.trends import WITNESSES
from stream_recs.store import journal
from stream_recs.store.connection import Connection, Unreachable
from stream_recs.store.items import Items
from stream_recs.store.keys import FORMAT, Keys
from stream_recs.store.leases import Leases
from stream_recs.store.profiles import pack_profiles, unpack_profiles, versions_of
from stream_recs.store.rows import StoredTable
from stream_recs.store.state import Moved, State

_USERS_PER_READ = 2000
_ENTRY_OVERHEAD = 1000  # in bytes: a reader pays for each journal entry, however small


class Paused(Moved):
    """Another process has the store to itself for a while."""


class SourceMoved(StreamRecsError):
    """Another process has applied events from the same source since its position was read."""


class CommitInDoubt(StoreError):
    """The connection failed during a commit, which may or may not have been stored."""


class Move(msgspec.Struct, frozen=True):
    """A source's position before a commit ("" for none) and after it."""

    source: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Loaded:
    """The state and some profiles, as of one moment."""

    state: State
    profiles: Profiles
    versions: bytes


@dataclass(frozen=True, slots=True)
class Commit:
    token: bytes  # 8 random bytes, the same in every attempt; they become the profiles' version
    rule: Rule
    loaded: Loaded
    profiles: Profiles  # what replaces the loaded ones
    deltas: Mapping[Table, Delta]
    moves: Sequence[Move]
    counts: Mapping[str, int]
    latest: Mapping[str, int]  # the keys of the users with the latest events, and their times in seconds
    blend: Blend | None  # if it has learned from these events


class Shard:
    """For one thread at a time."""

    def __init__(self, connection: Connection, keys: Keys, place: int, layout: str, replacing: str) -> None:
        """`replacing` is the token of the restore that this process is doing, if any."""
        self.connection, self.keys, self.place = connection, keys, place
        self.layout, self._replacing = layout, replacing
        self.items = Items(connection, self.keys)
        self._leases = Leases(connection)
        self._last_commit = ""

    def load(self, keys: Sequence[str] = ()) -> Loaded:
        """`items` then knows every item in the profiles."""
        state, packed = self._load(keys)
        self.items.catch_up(state.items)
        return Loaded(state, unpack_profiles(keys, packed), versions_of(packed))

    def peek(self, keys: Sequence[str]) -> Profiles:
        """The same, leaving `items` as it is."""
        return unpack_profiles(keys, self._load(keys)[1])

    def state(self, *, whatever_is_under_way: bool = False) -> State:
        return self._load((), checked=not whatever_is_under_way)[0]

    def _load(self, keys: Sequence[str], *, checked: bool = True) -> tuple[State, list[bytes]]:
        flat, *parts = self.connection.script("load", [self.keys.meta, *map(self.keys.profile, keys)], [])
        state, packed = State.decode(flat), [profile or b"" for part in parts for profile in part]
        if checked and state.replacing != self._replacing:
            raise StoreError("a restore or drop of this namespace is under way; if it was interrupted, run it again")
        if checked and state.layout != self.layout and (state.layout or state.position):
            raise StoreError("this namespace now has other shards than when this process began: restart the process")
        return state, packed

    def width(self, state: State, table: Table) -> int:
        return state.numbered if table is Table.RATERS else len(self.items)

    def table(self, state: State, table: Table) -> StoredTable:
        return StoredTable(self.connection, self.keys, state, table, self.width(state, table))

    def profile_keys(self) -> list[str]:
        prefix = self.keys.profile_prefix
        return [key.removeprefix(prefix) for key in self.connection.scan(prefix + "*", beside=self.keys.meta)]

    def all_profiles(self, keys: Sequence[str]) -> Iterator[Profiles]:
        """Those with these keys, some at a time."""
        for at in range(0, len(keys), _USERS_PER_READ):
            yield self.load(keys[at : at + _USERS_PER_READ]).profiles

    def keys_of_numbers(self, numbers: Array) -> list[str]:
        """The keys of users' profiles, by their numbers. That of a user who is gone is "", which no profile has."""
        return [(key or b"").decode() for key in self.connection.command("HMGET", self.keys.users, *numbers.tolist())]

    def sources(self, prefix: str) -> dict[str, str]:
        """The positions of the sources whose names start so."""
        return self.connection.fields(self.keys.sources, prefix + "*")

    def positions(self, sources: Sequence[str]) -> list[str]:
        """The positions of some sources, "" for those that have none."""
        return [(one or b"").decode() for one in self.connection.command("HMGET", self.keys.sources, *sources)]

    def first_positions(self, sources: Sequence[str], position: str) -> list[str]:
        """The same, once those that have none have been given this one."""
        return [
            one.decode() for one in self.connection.script("first_positions", [self.keys.sources], [position, *sources])
        ]

    def commit(self, commit: Commit) -> None:
        """Stores all of it, or stores none of it and raises."""
        entry, size = journal.packed(commit.deltas)
        people = zip(commit.profiles.keys, commit.loaded.profiles.people, commit.profiles.people, strict=True)
        renumbered = [(key, old.number, new.number) for key, old, new in people if old.number != new.number]
        header = {
            "token": commit.token.hex(),
            "previous": self._last_commit,
            "writer": self._leases.holder,
            "format": FORMAT,
            "layout": self.layout,
            "replacing": self._replacing,
            # The stored text, which a version with other fields in its rule would not write alike.
            "rule": commit.loaded.state.rule or msgspec.json.encode(commit.rule).decode(),
            "items": self.items.entries,
            "items_token": self.items.token,
            "moves": commit.moves,
            "numbered": [word for key, _, new in renumbered if new != UNNUMBERED for word in (str(new), key)],
            "highest_number": max((new for *_, new in renumbered), default=UNNUMBERED),
            "unnumbered": {str(old): key for key, old, _ in renumbered if old != UNNUMBERED},
            "latest": {key: str(time) for key, time in commit.latest.items()},
            "latest_kept": WITNESSES,
            "weights": commit.blend.weights.astype("<f8").tobytes() if commit.blend else "",
            "counts": {
                counter: str(amount)
                for counter, amount in {**commit.counts, "backlog": size + _ENTRY_OVERHEAD}.items()
                if amount
            },
        }
        keys = self.keys
        names = [
            keys.meta,
            keys.journal,
            keys.items,
            keys.commits,
            keys.sources,
            keys.pause,
            keys.latest,
            keys.certainty,
            keys.users,
        ]
        names += map(keys.profile, commit.profiles.keys)
        arguments = [msgspec.json.encode(header), entry, commit.loaded.versions]
        arguments.append(commit.blend.certainty.astype("<f8").tobytes() if commit.blend else b"")
        arguments += pack_profiles(commit.profiles, commit.token)
        try:
            outcome = self.connection.script("commit", names, arguments, 2, even_if_full="removals" in commit.counts)
        except Unreachable as error:
            raise CommitInDoubt(str(error)) from error
        if outcome == b"source":
            raise SourceMoved("another process is applying the same source")
        if outcome != b"stored":
            raise Paused if outcome == b"paused" else Moved
        self._last_commit = commit.token.hex()

    def await_replica(self) -> None:
        connection, last = self.connection, self._last_commit
        try:
            connection.await_replica(self.keys.meta)
            if last and connection.has_replicas and connection.command("ZSCORE", self.keys.commits, last) is None:
                raise Unreachable(f"{connection.name} failed over during the write")
        except StoreError as error:
            raise CommitInDoubt(str(error)) from error

    def certainty(self) -> Array:
        """Of the learned weights, flat; empty until something has been learned."""
        return np.frombuffer(self.connection.command("GET", self.keys.certainty) or b"", "<f8")

    def is_paused(self) -> bool:
        return bool(self.connection.command("EXISTS", self.keys.pause))

    def pausing_other_writers(self) -> AbstractContextManager[bool]:
        return self.lease(self.keys.pause, wait=True)

    def lease(self, key: str, *, wait: bool) -> AbstractContextManager[bool]:
        return self._leases.hold(key, wait=wait)
