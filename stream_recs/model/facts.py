"""Facts: what is kept of events. They add up to the same profile in any order, and stay few."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from stream_recs.api.events import Events
from stream_recs.api.rule import Rule
from stream_recs.api.times import HOUR
from stream_recs.arrays import Floats, Indexes, Integers, ItemNumbers, Mask, Owners, Times
from stream_recs.arrays.grouping import among, indexes_in_runs, numbered, run_heads
from stream_recs.arrays.kernels import helper

OCCASION = HOUR // 2
OCCASIONS_KEPT = 20
UNIT = 1e6  # amounts are whole millionths, so that their sums are exact
MAX_AMOUNT = 1e15  # where sums stop, short of where floats would round
FULL_PLAY_SECONDS = 180  # assumed where a play has `seconds` but no `duration`


class Kind(IntEnum):
    """What a fact's amount measures. The numbers are part of the stored format."""

    VISIT = 0  # one fact per occasion
    PURCHASE = 1  # units, one fact per occasion
    GIFT = 2  # units, one fact per occasion
    STAY = 3  # the longest, in seconds
    PLAY = 4  # a partial play adds its fraction
    ABANDONED = 5  # plays given up in their first tenth
    SKIP = 6
    REFUND = 7  # units
    SAVE = 8
    SHARE = 9
    WORD = 10  # the latest: a rating in hundredths, or a `Word`
    IMPRESSION = 11  # only in ledgers: an impression leaves no fact
    DECLARED = 32  # the first of the rule's own types
    UNDATED = 128  # added to the first three for an undated row, which is an occasion of its own


class Word(IntEnum):
    LIKE = -1
    DISLIKE = -2
    CLEAR = -3


_KINDS = {
    "click": Kind.VISIT,
    "play": Kind.PLAY,
    "skip": Kind.SKIP,
    "purchase": Kind.PURCHASE,
    "refund": Kind.REFUND,
    "save": Kind.SAVE,
    "share": Kind.SHARE,
    "impression": Kind.IMPRESSION,
} | dict.fromkeys(("like", "dislike", "rate", "clear"), Kind.WORD)
_POSITIVE_KINDS = [Kind.VISIT, Kind.PURCHASE, Kind.GIFT, Kind.PLAY, Kind.SAVE, Kind.SHARE]
_LEAST_PRAISE = 300  # a rating of 3
# A type that gives facts of the first kind of a pair is also matched with those of the second.
_ALSO = ((Kind.PURCHASE, Kind.GIFT), (Kind.PLAY, Kind.ABANDONED), (Kind.SKIP, Kind.ABANDONED))


@dataclass(frozen=True, slots=True)
class Facts:
    """The facts of some users, sorted by key and newest first. An `owner` is a user's index in the batch."""

    key: Integers  # owner, item and kind, in that order of significance
    time: Times
    turn: Integers  # the owner's nth event, which orders equal times
    amount: Floats
    undated: Mask  # whether its newest event was a row with no time

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, which: Mask | Indexes | slice) -> Self:
        return type(self)(self.key[which], self.time[which], self.turn[which], self.amount[which], self.undated[which])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, column) for part in parts]) for column in cls.__slots__))

    def renumbered(self, item: ItemNumbers) -> Self:
        """With this number for each fact's item."""
        key = key_of(self.owner, item, self.key & 0xFF)
        return replace(self, key=key)[np.argsort(key, kind="stable")]

    @property
    def owner(self) -> Owners:
        return self.key >> 40

    @property
    def item(self) -> ItemNumbers:
        return (self.key >> 8) & 0xFFFF_FFFF

    @property
    def pair(self) -> Integers:
        """The `Ratings.key` of each fact's owner and item."""
        return self.key >> 8

    @property
    def kind(self) -> Integers:
        """Each fact's `Kind`, without the `UNDATED` bit."""
        return self.key & (Kind.UNDATED - 1)


@helper
def key_of(owner: Owners, item: ItemNumbers, kind: Integers) -> Integers:
    key: Integers = (owner << 40) | (item.astype(np.int64) << 8) | kind
    return key


def kind_of(event_type: str, rule: Rule) -> int:
    return Kind.DECLARED + list(rule.types).index(event_type) if event_type in rule.types else _KINDS[event_type]


def word_of(event_type: str) -> int:
    """The `Word` that a type stands for, or 0."""
    return Word.__members__.get(event_type.upper(), 0)


def of_types(facts: Facts, event_types: Sequence[str], rule: Rule) -> Mask:
    """Marks the facts that come from events of these types. Of explicit words, only the latest is known."""
    kinds = [kind_of(name, rule) for name in event_types]
    kinds += [also for kind, also in _ALSO if kind in kinds]
    words = [word_of(name) for name in event_types if kind_of(name, rule) == Kind.WORD]
    is_wanted_word = np.isin(facts.amount.clip(max=0), words)
    chosen: Mask = np.isin(facts.kind, kinds) & ((facts.kind != Kind.WORD) | is_wanted_word)
    return chosen


def are_positive(facts: Facts, rule: Rule) -> Mask:
    """Marks the facts that show an interest in their item."""
    shows_interest = np.zeros(Kind.UNDATED, bool)
    shows_interest[_POSITIVE_KINDS] = True
    shows_interest[Kind.DECLARED : Kind.DECLARED + len(rule.types)] = [weight > 0 for weight in rule.types.values()]
    kind = facts.kind
    is_praise = (facts.amount == Word.LIKE.value) | (facts.amount >= _LEAST_PRAISE)
    marks: Mask = shows_interest.take(kind) | ((kind == Kind.WORD.value) & is_praise)
    return marks


def are_abandoned(events: Events) -> Mask:
    """Marks the events that, if they are plays, were given up in their first tenth."""
    marks: Mask = (events.seconds < events.duration / 10) | (events.seconds == 0)
    return marks


def learn(known: Facts, events: Events, owner: Owners, item: ItemNumbers, rule: Rule) -> Facts:
    """The facts that hold once `events`, by `owner` on `item`, are added to the `known` ones."""
    if not len(events):
        return known
    new = _facts_of(events, owner, item, _turns(known, owner), rule)
    touched = among(known.key, np.sort(new.key))
    facts = Facts.join([known[~touched], _added_up(Facts.join([known[touched], new]))])
    return facts[np.argsort(facts.key, kind="stable")]


def merged(own: Facts, other: Facts) -> Facts:
    """Two sets of one user's facts as one, as if the `other` events had arrived later."""
    later = replace(other, turn=other.turn + own.turn.max(initial=0))
    return _added_up(Facts.join([own, later]))


def _turns(known: Facts, owner: Owners) -> Integers:
    """Numbers each owner's new events in order, going on from the last turn in their `known` facts."""
    taken = np.zeros(max(owner.max(initial=0), known.owner.max(initial=0)) + 1, np.int64)
    np.maximum.at(taken, known.owner, known.turn)
    order = np.argsort(owner, kind="stable")
    turns = taken[owner] + 1
    turns[order] += indexes_in_runs(run_heads(owner[order]))
    return turns


def _facts_of(events: Events, owner: Owners, item: ItemNumbers, turn: Integers, rule: Rule) -> Facts:
    types, codes = numbered(events.type)
    kind = np.array([kind_of(name, rule) for name in types], np.int64)[codes]
    word = np.array([word_of(name) for name in types], np.float64)[codes]
    visit = kind == Kind.VISIT.value
    play = kind == Kind.PLAY.value

    length = np.where(np.isnan(events.duration), FULL_PLAY_SECONDS, events.duration)
    abandoned = play & are_abandoned(events)
    fraction = np.where(play & ~abandoned, np.fmin(events.seconds, length) / length, 1)
    least = np.where(visit, 1, 1 / UNIT)
    units = millionths(np.maximum(events.quantity * fraction, least))
    word_or_rating = np.where(word != 0, word, np.rint(events.value * 100))
    amount = np.where(kind == Kind.WORD.value, word_or_rating, units)

    kind[abandoned] = Kind.ABANDONED.value
    kind[(kind == Kind.PURCHASE.value) & events.gift] = Kind.GIFT.value
    kind[(kind <= Kind.GIFT.value) & events.undated] += Kind.UNDATED.value
    facts = Facts(key_of(owner, item, kind), events.time, turn, amount, events.undated)

    stayed = visit & ~np.isnan(events.seconds)
    if not np.count_nonzero(stayed):
        return facts
    stay_keys = key_of(owner[stayed], item[stayed], np.array(Kind.STAY.value))
    stays = replace(facts[stayed], key=stay_keys, amount=millionths(events.seconds[stayed]))
    return Facts.join([facts, stays])


def millionths(amounts: Floats) -> Floats:
    """Whole ones, up to where sums stop."""
    whole: Floats = np.rint(np.minimum(amounts, MAX_AMOUNT / UNIT) * UNIT)
    return whole


def _added_up(facts: Facts) -> Facts:
    """One fact per key, or per occasion where those count. Occasions past the newest few become one."""
    if not len(facts):
        return facts
    facts = facts[np.lexsort((-facts.turn, -facts.time, facts.key))]
    new_key = run_heads(facts.key)
    new_occasion = run_heads(facts.time // OCCASION) | (facts.key & Kind.UNDATED.value > 0)
    heads = np.flatnonzero(new_key | (new_occasion & (facts.kind <= Kind.GIFT.value)))
    heads = heads[indexes_in_runs(new_key[heads]) < OCCASIONS_KEPT]

    newest = facts[heads]
    amount = np.minimum(np.add.reduceat(facts.amount, heads), MAX_AMOUNT)
    largest = (newest.kind == Kind.VISIT.value) | (newest.kind == Kind.STAY.value)
    amount = np.where(largest, np.maximum.reduceat(facts.amount, heads), amount)
    amount = np.where(newest.kind == Kind.WORD.value, newest.amount, amount)
    return Facts(newest.key, newest.time, np.maximum.reduceat(facts.turn, heads), amount, newest.undated)
