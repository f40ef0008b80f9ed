"""The event ids that a user has sent lately, which make a retry safe."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
from msgspec import msgpack

from stream_recs.api.events import Events
from stream_recs.api.times import DAY, SECOND
from stream_recs.arrays import Digests, Indexes, Integers, Mask, Owners

REMEMBERED_FOR = 7 * DAY


@dataclass(frozen=True, slots=True)
class EventIds:
    """Columns sorted by owner. A digest covers item, type and id, and is compared within one user only."""

    owner: Owners
    digest: Digests
    arrived: Integers  # in seconds since 1970

    def __getitem__(self, which: Mask | Indexes) -> Self:
        return type(self)(self.owner[which], self.digest[which], self.arrived[which])

    def recent(self, now: int) -> Self:
        return self[self.arrived >= (now - REMEMBERED_FOR) // SECOND]

    def admit(self, events: Events, owner: Owners, now: int) -> tuple[Self, Mask]:
        """For events that all have ids: what to remember from now on, and a mark on each event that is a repeat."""
        fields = zip(events.item, events.type, events.id, strict=True)
        digests = b"".join(blake2b(msgpack.encode(event), digest_size=8).digest() for event in fields)
        arrived = np.full(len(events), now // SECOND)
        return self.joined(type(self)(owner, np.frombuffer(digests, "<i8"), arrived))

    def joined(self, other: Self) -> tuple[Self, Mask]:
        """Each id once, and a mark on those of `other` that are repeats."""
        both = type(self)(*(np.append(getattr(self, column), getattr(other, column)) for column in self.__slots__))
        first = np.zeros(len(both.owner), bool)
        _, first_indexes = np.unique(both.digest ^ both.owner, return_index=True)
        first[first_indexes] = True
        kept = np.flatnonzero(first)
        by_owner = kept[np.argsort(both.owner[kept], kind="stable")]
        is_repeat = ~first[len(self.owner) :]
        return both[by_owner], is_repeat
