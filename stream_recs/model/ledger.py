"""The ledger: a short entry for each event that was applied, by which a file's rows and live events find each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_recs.api.events import Events
from stream_recs.api.events.precision import Precision
from stream_recs.api.readers import RETRY_ID
from stream_recs.api.rule import Rule
from stream_recs.arrays import Digests, Hundredths, Indexes, Integers, Mask, Owners, Texts, Times
from stream_recs.arrays.digests import digests_of, mixed
from stream_recs.arrays.grouping import numbered
from stream_recs.model.facts import Facts, Kind, kind_of, word_of

MADE_UP_ID = " "  # starts the ids that the write path makes for itself; a given id never starts with a space
_ACTION_BITS = 10
_WORDS = 256  # an explicit word's action is this plus its amount, so that a corrected rating is another event


@dataclass(frozen=True, slots=True)
class Ledger:
    """Columns with an entry for each event, in no particular order."""

    owner: Owners
    subject: Digests  # a digest of the item, and in the low bits what was done with it
    time: Times
    precision: Integers
    live: Mask  # whether the event has come live, and not only in a file
    mark: Digests  # odd: a digest of its id; even: a digest of an undated row's amounts; 0: neither
    sender: Digests  # of the guest that the event came from; 0 for the user's own

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, which: Mask | Indexes) -> Self:
        return type(self)(*(getattr(self, column)[which] for column in self.__slots__))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, column) for part in parts]) for column in cls.__slots__))

    @classmethod
    def up_to(cls, owner: Owners, subject: Digests, time: Times) -> Self:
        """Entries that each stand for any number of events up to a time."""
        size = len(owner)
        precision = np.full(size, Precision.UP_TO, np.int8)
        return cls(owner, subject, time, precision, np.ones(size, bool), np.zeros(size, "u4"), np.zeros(size, "u2"))

    @property
    def has_id(self) -> Mask:
        marks: Mask = self.mark & 1 > 0
        return marks

    @property
    def are_impressions(self) -> Mask:
        marks: Mask = self.subject % (1 << _ACTION_BITS) == Kind.IMPRESSION.value
        return marks

    @property
    def awaits_live(self) -> Mask:
        """Marks the dated rows of files that have not come live, and still may."""
        marks: Mask = ~self.live & (self.precision != Precision.UNDATED.value)
        return marks

    def sent_by(self, guest: str) -> Self:
        """A guest's entries, as their account keeps them."""
        return replace(self, sender=np.where(self.sender, self.sender, senders_of([guest])))

    def without_items(self, owner: Owners, item_names: Sequence[str]) -> Self:
        """Without the entries of these pairs of an owner and an item, but for their impressions."""
        gone = mixed(owner, digests_of(item_names) >> _ACTION_BITS)
        return self[~np.isin(mixed(self.owner, self.subject >> _ACTION_BITS), gone) | self.are_impressions]


NO_ENTRIES = Ledger.up_to(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))


def entries_of(events: Events, owner: Owners, rule: Rule) -> Ledger:
    """The entry that each of some timed events would have."""
    types, codes = numbered(events.type)
    kind = np.array([kind_of(name, rule) for name in types], np.int64)[codes]
    word = np.array([word_of(name) for name in types], np.int64)[codes]
    subject = _subjects(digests_of(events.item), kind, np.where(word, word, hundredths(events)))
    live = events.ordinal == 0
    return Ledger(owner, subject, events.time, events.precision, live, _marks(events), events.sender)


def entries_of_facts(facts: Facts, item_names: Sequence[str]) -> Ledger:
    """The ledger of profiles of format 1, which had none: each fact stands for all such events up to its time."""
    facts = facts[facts.kind != Kind.STAY]
    kind = facts.kind
    kind[kind == Kind.ABANDONED] = Kind.PLAY
    kind[kind == Kind.GIFT] = Kind.PURCHASE
    items = digests_of([item_names[item] for item in facts.item.tolist()])
    return Ledger.up_to(facts.owner, _subjects(items, kind, facts.amount.astype(np.int64)), facts.time)


def hundredths(events: Events) -> Hundredths:
    """Each `rate` event's rating; 0 for other events."""
    ratings: Hundredths = np.rint(np.fmax(events.value, 0) * 100).astype(np.int64)
    return ratings


def senders_of(guests: Sequence[str] | Texts) -> Digests:
    """A digest of 16 bits, never 0, for each guest."""
    senders: Digests = (digests_of(guests) % 0xFFFF + 1).astype(np.uint16)
    return senders


def _subjects(item_digests: Digests, kind: Integers, word: Integers) -> Digests:
    action = np.where(kind == Kind.WORD.value, _WORDS + word, kind)
    subjects: Digests = (item_digests >> _ACTION_BITS << _ACTION_BITS) | action
    return subjects


def _marks(events: Events) -> Digests:
    """Each event's `Ledger.mark`."""
    marks = np.zeros(len(events), np.uint32)
    if events.undated.any():
        amounts = (events.seconds, events.duration, np.where(events.quantity == 1, np.nan, events.quantity))
        bits = (np.where(np.isnan(column), 0, column + 1).view(np.int64) for column in amounts)
        marks[events.undated] = (mixed(*bits) >> 32 << 1)[events.undated]
    for index in np.flatnonzero(events.id.astype(bool)).tolist():
        given = events.id[index]
        if not given.startswith((MADE_UP_ID, RETRY_ID)):
            marks[index] = xxh3_64_intdigest(given.encode()) & 0xFFFF_FFFF | 1
    return marks
