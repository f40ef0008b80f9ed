"""The event ids that a user has sent lately, which make a retry safe."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
from msgspec import msgpack

from stream_recs.arrays import Array
from stream_recs.events import Events
from stream_recs.events.times import DAY, SECOND

REMEMBERED_FOR = 7 * DAY
_NEVER_OLD = 2**32 - 1  # for the rows of a published file, which may be published again at any time


@dataclass(frozen=True, slots=True)
class EventIds:
    """Columns sorted by owner. A digest covers item, type and id, and is compared within one user only."""

    owner: Array
    digest: Array
    arrived: Array  # in seconds since 1970

    def recent(self, now: int) -> Self:
        kept = self.arrived >= (now - REMEMBERED_FOR) // SECOND
        return type(self)(self.owner[kept], self.digest[kept], self.arrived[kept])

    def admit(self, events: Events, owner: Array, now: int) -> tuple[Self, Array]:
        """For events that all have ids: what to remember from now on, and a mark on each event that is a repeat."""
        fields = zip(events.item, events.type, events.id, strict=True)
        digests = b"".join(blake2b(msgpack.encode(event), digest_size=8).digest() for event in fields)
        owners = np.concatenate([self.owner, owner])
        digest = np.concatenate([self.digest, np.frombuffer(digests, "<i8")])
        arrived = np.concatenate([self.arrived, np.where(events.log_key.astype(bool), _NEVER_OLD, now // SECOND)])

        first = np.zeros(len(owners), bool)
        first[np.unique(digest ^ owners, return_index=True)[1]] = True
        kept = np.flatnonzero(first)
        kept = kept[np.argsort(owners[kept], kind="stable")]
        return type(self)(owners[kept], digest[kept], arrived[kept]), ~first[len(self.owner) :]
