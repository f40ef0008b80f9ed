"""How a profile is packed: 8 bytes of version, then a `PackedProfile` as MessagePack."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct, msgpack

from stream_recs.arrays import Array, Counts, Floats, Integers, Mask, Owners, Times
from stream_recs.arrays.kernels import kernel
from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import Facts, key_of
from stream_recs.model.ledger import NO_ENTRIES, Ledger, entries_of_facts
from stream_recs.model.profiles import Person, Profiles
from stream_recs.store.schema.ledgers import ChunkIndex, PackedEntries, pack_entries, unpack_entries
from stream_recs.store.schema.trails import PackedTrail, pack_trails, unpack_trails

VERSION_BYTES = 8
_FACT = np.dtype([("item", "<u4"), ("kind", "u1"), ("turn", "<u4"), ("time", "<i8"), ("amount", "<f8")])
_UNDATED = 1 << 31  # a bit of the stored turn, which format 1 never set
_EVENT_ID = np.dtype([("digest", "<i8"), ("arrived", "<u4")])


class PackedProfile(Struct, frozen=True, array_like=True, gc=False):
    """A profile as it is stored. One of format 1 has the first three fields, and is migrated whenever it is read."""

    person: Person = Person()
    facts: bytes = b""
    event_ids: bytes = b""
    ledger: PackedEntries | None = None
    archive: ChunkIndex | None = None
    numbering: str = ""  # of the items that the facts and the trail name
    trail: PackedTrail | None = None


_ABSENT = PackedProfile()
_NO_EVENT_IDS = EventIds(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint32))
_decode = msgpack.Decoder(PackedProfile).decode
_encode = msgpack.Encoder().encode


def versions_of(stored: Sequence[bytes]) -> bytes:
    return b"".join([profile[:VERSION_BYTES] or bytes(VERSION_BYTES) for profile in stored])


def decode_profiles(stored: Sequence[bytes]) -> list[PackedProfile]:
    return [_decode(memoryview(profile)[VERSION_BYTES:]) if profile else _ABSENT for profile in stored]


def unpack_profiles(keys: Sequence[str], packed: Sequence[PackedProfile]) -> Profiles:
    """The profiles without their ledgers, which only a write needs."""
    facts = Facts(*_fact_columns(*_joined([profile.facts for profile in packed], _FACT)))
    ids = [profile.event_ids for profile in packed]
    event_ids = _event_ids(ids) if any(ids) else _NO_EVENT_IDS
    return Profiles(
        list(keys),
        [profile.person for profile in packed],
        facts,
        event_ids,
        NO_ENTRIES,
        unpack_trails([profile.trail for profile in packed]),
    )


@kernel("uint8[:] int64[:]")
def _fact_columns(packed: Array, counts: Counts) -> tuple[Integers, Times, Integers, Floats, Mask]:
    stored = packed.view(_FACT)
    key = key_of(np.repeat(np.arange(len(counts)), counts), stored["item"], stored["kind"])
    turn = stored["turn"].astype(np.int64)
    return key, stored["time"].copy(), turn & (_UNDATED - 1), stored["amount"].copy(), turn >= _UNDATED


def _event_ids(parts: list[bytes]) -> EventIds:
    packed, counts = _joined(parts, _EVENT_ID)
    stored = packed.view(_EVENT_ID)
    return EventIds(np.arange(len(counts)).repeat(counts), stored["digest"], stored["arrived"])


def unpack_ledger(packed: Sequence[PackedProfile], facts: Facts, item_names: Sequence[str]) -> Ledger:
    """The entries that the profiles hold themselves."""
    ledger = unpack_entries(range(len(packed)), [profile.ledger or PackedEntries() for profile in packed])
    is_format_1 = np.array([profile.ledger is None and bool(profile.facts) for profile in packed], bool)
    if not is_format_1.any():
        return ledger
    return Ledger.join([ledger, entries_of_facts(facts[is_format_1[facts.owner]], item_names)])


def pack_profiles(
    profiles: Profiles, version: bytes, archives: Mapping[int, ChunkIndex] = {}, numbering: str = ""
) -> list[bytes]:
    """Each user's profile as it is stored. One that holds nothing is empty, which deletes it."""
    facts = profiles.facts
    ids = profiles.event_ids
    users = len(profiles.keys)
    turn = facts.turn + facts.undated * _UNDATED
    fact_parts = _split(facts.owner, [facts.item, facts.key & 0xFF, turn, facts.time, facts.amount], _FACT, users)
    id_parts = _split(ids.owner, [ids.digest, ids.arrived], _EVENT_ID, users)
    parts = zip(
        profiles.people,
        fact_parts,
        id_parts,
        pack_entries(profiles.ledger, users),
        pack_trails(profiles.trails, users),
        strict=True,
    )
    stored = []
    for owner, (person, own_facts, own_ids, ledger, trail) in enumerate(parts):
        if own_facts or own_ids or trail or person != _ABSENT.person:
            profile = PackedProfile(person, own_facts, own_ids, ledger, archives.get(owner), numbering, trail)
            stored.append(version + _encode(profile))
        else:
            stored.append(b"")
    return stored


def _joined(parts: list[bytes], record: np.dtype[np.void]) -> tuple[Array, Counts]:
    """The bytes of some users' packed parts, and how many records each has."""
    counts = np.array([len(part) // record.itemsize for part in parts], np.int64)
    return np.frombuffer(b"".join(parts), np.uint8), counts


def _split(owner: Owners, columns: list[Array], record: np.dtype[np.void], users: int) -> list[bytes]:
    """Packs columns that are sorted by owner into a part for each user."""
    records = np.empty(len(owner), record)
    for name, column in zip(record.names or (), columns, strict=True):
        records[name] = column
    packed = records.tobytes()
    edges = (owner.searchsorted(np.arange(users + 1)) * record.itemsize).tolist()
    return [packed[start:end] for start, end in pairwise(edges)]
