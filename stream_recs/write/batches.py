"""A batch of events on its way through the write path, and what is committed with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stream_recs.api.events import Events
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.arrays import Indexes, Integers, Mask
from stream_recs.arrays.grouping import numbered
from stream_recs.model.ledger import MADE_UP_ID
from stream_recs.store.commits import Move
from stream_recs.store.shard import USERS_PER_COMMIT
from stream_recs.write.training import Training
from stream_recs.write.transaction import JOURNAL_BYTES

EVENTS_PER_COMMIT = 20_000  # which keeps the call to Redis short


@dataclass(frozen=True, slots=True)
class Origin:
    """Where some events come from, and what is committed together with them."""

    moves: Sequence[Move] = ()  # of their source's position
    left_out: Mapping[str, int] = field(default_factory=dict)  # counts of what was rejected or skipped
    name: Callable[[int], str] | None = None  # gives an event's position in its source, from its index in the input
    journal_bytes: int = JOURNAL_BYTES
    training: Training = Training.ORDINARILY
    dry_run: bool = False
    is_in_time_order: bool = True  # roughly; if not, old trails must wait for the rest of their events


@dataclass(frozen=True, slots=True)
class Batch:
    """Some of a caller's events, and where to note what becomes of them."""

    events: Events
    indexes: Indexes  # in `outcomes`
    outcomes: Outcomes

    def __getitem__(self, which: Mask) -> "Batch":
        return self if which.all() else Batch(self.events[which], self.indexes[which], self.outcomes)

    def note(self, outcome: Integers | Outcome, causes: Mapping[int, str] = {}) -> None:
        self.outcomes.outcome[self.indexes] = outcome
        self.outcomes.causes.update({int(self.indexes[index]): cause for index, cause in causes.items()})

    def commit_sized(self) -> Iterator["Batch"]:
        """The batch in parts that each fit one commit. A user's events keep their order."""
        if len(self.events) <= min(USERS_PER_COMMIT, EVENTS_PER_COMMIT):
            yield self
            return
        _, owner = numbered(self.events.user)
        order = np.argsort(owner, kind="stable")
        owner = owner[order]
        start = 0
        while start < len(order):
            end = min(start + EVENTS_PER_COMMIT, int(owner.searchsorted(owner[start] + USERS_PER_COMMIT)))
            own = np.sort(order[start:end])
            yield Batch(self.events.only(own), self.indexes[own], self.outcomes)
            start = end


def with_made_up_ids(events: Events, names: Sequence[str]) -> Events:
    """Gives ids to the events that have none, which makes it safe to apply them apart from their source's position."""
    ids = [given or MADE_UP_ID + name for given, name in zip(events.id, names, strict=True)]
    return replace(events, id=np.array(ids, object))
