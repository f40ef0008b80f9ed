"""How a profile is packed: 8 bytes of version, then the person, the facts and the event ids as MessagePack."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import msgpack

from stream_recs.arrays import Array
from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import Facts, key_of
from stream_recs.model.profiles import Person, Profiles

VERSION_BYTES = 8
_FACT = np.dtype([("item", "<u4"), ("kind", "u1"), ("turn", "<u4"), ("time", "<i8"), ("amount", "<f8")])
_EVENT_ID = np.dtype([("digest", "<i8"), ("arrived", "<u4")])
_ABSENT = (Person(), b"", b"")
_decode, _encode = msgpack.Decoder(tuple[Person, bytes, bytes]).decode, msgpack.Encoder().encode


def versions_of(packed: Sequence[bytes]) -> bytes:
    return b"".join([profile[:VERSION_BYTES] or bytes(VERSION_BYTES) for profile in packed])


def unpack_profiles(keys: Sequence[str], packed: Sequence[bytes]) -> Profiles:
    parts = [_decode(memoryview(profile)[VERSION_BYTES:]) if profile else _ABSENT for profile in packed]
    owner, stored = _joined([part[1] for part in parts], _FACT)
    key, turn = key_of(owner, stored["item"], stored["kind"]), stored["turn"].astype(np.int64)
    facts = Facts(key, stored["time"].copy(), turn, stored["amount"].copy())
    owner, stored = _joined([part[2] for part in parts], _EVENT_ID)
    return Profiles(
        list(keys), [part[0] for part in parts], facts, EventIds(owner, stored["digest"], stored["arrived"])
    )


def pack_profiles(profiles: Profiles, version: bytes) -> list[bytes]:
    """A profile that holds nothing is empty, which deletes it."""
    facts, ids, users = profiles.facts, profiles.event_ids, len(profiles.keys)
    fact_parts = _split(facts.owner, [facts.item, facts.key & 0xFF, facts.turn, facts.time, facts.amount], _FACT, users)
    id_parts = _split(ids.owner, [ids.digest, ids.arrived], _EVENT_ID, users)
    return [
        b"" if not part[1] and part == _ABSENT else version + _encode(part)
        for part in zip(profiles.people, fact_parts, id_parts, strict=True)
    ]


def _joined(parts: list[bytes], record: np.dtype[np.void]) -> tuple[Array, Array]:
    counts = [len(part) // record.itemsize for part in parts]
    return np.arange(len(parts)).repeat(counts), np.frombuffer(b"".join(parts), record)


def _split(owner: Array, columns: list[Array], record: np.dtype[np.void], users: int) -> list[bytes]:
    records = np.empty(len(owner), record)
    for name, column in zip(record.names or (), columns, strict=True):
        records[name] = column
    packed, edges = records.tobytes(), (owner.searchsorted(np.arange(users + 1)) * record.itemsize).tolist()
    return [packed[start:end] for start, end in pairwise(edges)]
