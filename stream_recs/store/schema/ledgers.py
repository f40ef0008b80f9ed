"""How ledgers are kept. A user's newest entries are in their profile, and older ones in chunks beside it.

The chunks are read only for events that are as old as they are, so a live event costs the same for any user.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from msgspec import Struct, msgpack

from stream_recs.api.events import Events
from stream_recs.api.events.precision import EARLY, LATE
from stream_recs.arrays import Array, Indexes, Integers, Owners, Times
from stream_recs.arrays.grouping import offsets, sorted_order
from stream_recs.model.ledger import Ledger

LONG_AGO = -(2**62)
_MOST_IN_A_PROFILE = 512
_LEFT_IN_A_PROFILE = 128
_ENTRY = np.dtype([("subject", "<i8"), ("time_and_flags", "<i8")])
_FLAG_BITS = 5  # the precision, and whether the event has come live


class PackedEntries(Struct, frozen=True, array_like=True, gc=False):
    """The ledger entries of one user. A column that is all zeros is left empty."""

    entries: bytes = b""
    marks: bytes = b""
    senders: bytes = b""


class ChunkIndex(Struct, frozen=True, array_like=True, gc=False):
    """What a profile knows of its chunks."""

    chunks: int
    until: int  # all of their events happened before this time
    awaiting_until: int  # the same for those that may still come live


@dataclass(frozen=True, slots=True)
class Reach:
    """By user, how far back a write needs the ledger: for rows of files, and for live events."""

    of_rows: Times
    of_live_events: Times

    @classmethod
    def of_events(cls, events: Events, owner: Owners, users: int) -> "Reach":
        since = np.full((2, users), -LONG_AGO)
        is_live = events.ordinal == 0
        np.minimum.at(since, (is_live.astype(np.intp), owner), events.time - EARLY[events.precision])
        return cls(of_rows=since[0], of_live_events=since[1])

    @classmethod
    def whole(cls, users: int) -> "Reach":
        return cls(np.full(users, LONG_AGO), np.full(users, LONG_AGO))

    @classmethod
    def recent(cls, users: int) -> "Reach":
        """Only the entries that the profiles hold themselves."""
        return cls(np.full(users, -LONG_AGO), np.full(users, -LONG_AGO))

    def needs(self, owner: int, archive: ChunkIndex) -> bool:
        return bool(self.of_rows[owner] < archive.until or self.of_live_events[owner] < archive.awaiting_until)


@dataclass(frozen=True, slots=True)
class Archives:
    """The archives of some profiles as they were loaded, by owner."""

    known: dict[int, ChunkIndex] = field(default_factory=dict)
    read: dict[int, list[bytes]] = field(default_factory=dict)  # the chunks of those whose entries are in the ledger


def chunk_names(key: str, archive: ChunkIndex) -> list[str]:
    return [f"{key}:{number}" for number in range(archive.chunks)]


def unpack_entries(owners: Sequence[int], parts: Sequence[PackedEntries]) -> Ledger:
    counts = [len(part.entries) // _ENTRY.itemsize for part in parts]
    stored = np.frombuffer(b"".join([part.entries for part in parts]), _ENTRY)
    flags = stored["time_and_flags"].astype(np.int8) & ((1 << _FLAG_BITS) - 1)
    return Ledger(
        owner=np.asarray(owners, np.int64).repeat(counts),
        subject=stored["subject"],
        time=stored["time_and_flags"] >> _FLAG_BITS,
        precision=flags >> 1,
        live=flags & 1 > 0,
        mark=_unpack_column([part.marks for part in parts], counts, "<u4"),
        sender=_unpack_column([part.senders for part in parts], counts, "<u2"),
    )


def _unpack_column(parts: list[bytes], counts: list[int], dtype: str) -> Integers:
    """Joins parts that have these numbers of values. An empty one stands for zeros."""
    if not any(parts):
        return np.zeros(sum(counts), dtype)
    size = np.dtype(dtype).itemsize
    filled = [part or bytes(size * count) for part, count in zip(parts, counts, strict=True)]
    return np.frombuffer(b"".join(filled), dtype)


def unpack_chunks(read: dict[int, list[bytes]]) -> Ledger:
    owners = [owner for owner, chunks in read.items() for _ in chunks]
    parts = [msgpack.decode(chunk, type=PackedEntries) for chunks in read.values() for chunk in chunks]
    return unpack_entries(owners, parts)


def pack_entries(ledger: Ledger, users: int) -> list[PackedEntries]:
    """Each owner's entries, packed."""
    order = sorted_order(ledger.owner)
    edges = offsets(np.bincount(ledger.owner, minlength=users))
    records = np.empty(len(ledger), _ENTRY)
    records["subject"] = ledger.subject
    records["time_and_flags"] = (ledger.time << _FLAG_BITS) | (ledger.precision << 1) | ledger.live
    entries = _pack_column(records, order, edges)
    marks = _pack_column_unless_zero(ledger.mark.astype("<u4"), order, edges)
    senders = _pack_column_unless_zero(ledger.sender.astype("<u2"), order, edges)
    return list(map(PackedEntries, entries, marks, senders))


def _pack_column(column: Array, order: Indexes, edges: Indexes) -> list[bytes]:
    """The column's values in this order, cut at the edges."""
    packed = column.take(order).tobytes()
    return [packed[start:end] for start, end in pairwise((edges * column.itemsize).tolist())]


def _pack_column_unless_zero(column: Integers, order: Indexes, edges: Indexes) -> list[bytes]:
    """As `_pack_column`, but a part that is all zeros is left empty."""
    if not column.any():
        return [b""] * (len(edges) - 1)
    return [part if part.strip(b"\0") else b"" for part in _pack_column(column, order, edges)]


@dataclass(frozen=True, slots=True)
class Split:
    """A ledger as it is to be stored."""

    recent: Ledger  # for the profiles
    archives: dict[int, ChunkIndex]
    chunks: dict[str, bytes]  # those that change; an empty one is deleted


def split(ledger: Ledger, keys: Sequence[str], before: Archives) -> Split:
    """Moves the older entries of each long ledger to a new chunk, which replaces any chunks that were read."""
    archives = {owner: archive for owner, archive in before.known.items() if owner not in before.read}
    chunks = {name: b"" for owner in before.read for name in chunk_names(keys[owner], before.known[owner])}
    is_recent = np.ones(len(ledger), bool)
    for owner in np.flatnonzero(np.bincount(ledger.owner) > _MOST_IN_A_PROFILE).tolist():
        own = np.flatnonzero(ledger.owner == owner)
        older = own[np.argsort(ledger.time[own], kind="stable")[:-_LEFT_IN_A_PROFILE]]
        is_recent[older] = False
        moved = replace(ledger[older], owner=np.zeros(len(older), np.int64))
        ends = moved.time + LATE[moved.precision]
        archive = archives.get(owner, ChunkIndex(0, LONG_AGO, LONG_AGO))
        archives[owner] = ChunkIndex(
            archive.chunks + 1,
            int(ends.max(initial=archive.until)),
            int(ends[moved.awaits_live].max(initial=archive.awaiting_until)),
        )
        name = chunk_names(keys[owner], archives[owner])[-1]
        chunks[name] = msgpack.encode(pack_entries(moved, 1)[0])
        if before.read.get(owner) == [chunks[name]]:
            del chunks[name]
    return Split(ledger if is_recent.all() else ledger[is_recent], archives, chunks)
