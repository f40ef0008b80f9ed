"""How a profile is packed: a version, the number of facts, the facts, then the remembered event ids."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import Facts, key_of

_HEADER = struct.Struct("<8sI")
_FACT = np.dtype([("item", "<u4"), ("kind", "u1"), ("turn", "<u4"), ("time", "<i8"), ("amount", "<f8")])
_EVENT_ID = np.dtype([("digest", "<i8"), ("arrived", "<u4")])
NO_VERSION = bytes(8)
_ABSENT = _HEADER.pack(NO_VERSION, 0)


@dataclass(frozen=True, slots=True)
class Profiles:
    """What is stored for some users. A user's place among them is the `owner` in the columns."""

    versions: list[bytes]
    facts: Facts
    event_ids: EventIds

    @classmethod
    def decode(cls, packed: Sequence[bytes]) -> Self:
        versions, fact_parts, id_parts = [], [], []
        for profile in packed:
            version, count = _HEADER.unpack_from(profile or _ABSENT)
            end = _HEADER.size + count * _FACT.itemsize
            versions.append(version)
            fact_parts.append(profile[_HEADER.size : end])
            id_parts.append(profile[end:])
        owner, stored = _joined(fact_parts, _FACT)
        key, turn = key_of(owner, stored["item"], stored["kind"]), stored["turn"].astype(np.int64)
        facts = Facts(key, stored["time"].copy(), turn, stored["amount"].copy())
        owner, stored = _joined(id_parts, _EVENT_ID)
        return cls(versions, facts, EventIds(owner, stored["digest"], stored["arrived"]))

    def encode(self, version: bytes) -> list[bytes]:
        facts, ids, users = self.facts, self.event_ids, len(self.versions)
        columns = [facts.item, facts.key & 0xFF, facts.turn, facts.time, facts.amount]
        fact_parts = _split(facts.owner, columns, _FACT, users)
        id_parts = _split(ids.owner, [ids.digest, ids.arrived], _EVENT_ID, users)
        return [
            _HEADER.pack(version, len(fact_part) // _FACT.itemsize) + fact_part + id_part
            for fact_part, id_part in zip(fact_parts, id_parts, strict=True)
        ]


def _joined(parts: list[bytes], record: np.dtype[np.void]) -> tuple[Array, Array]:
    counts = np.fromiter(map(len, parts), np.int64, len(parts)) // record.itemsize
    return np.repeat(np.arange(len(parts)), counts), np.frombuffer(b"".join(parts), record)


def _split(owner: Array, columns: list[Array], record: np.dtype[np.void], users: int) -> list[bytes]:
    records = np.empty(len(owner), record)
    for name, column in zip(record.names or (), columns, strict=True):
        records[name] = column
    packed, edges = records.tobytes(), (owner.searchsorted(np.arange(users + 1)) * record.itemsize).tolist()
    return [packed[start:end] for start, end in pairwise(edges)]
