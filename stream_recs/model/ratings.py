"""Ratings: the rule applied to evidence, and the window of items that enter the pair table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter, methodcaller
from typing import NamedTuple, Self

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.api.times import DAY
from stream_recs.arrays import Floats, Hundredths, Indexes, Integers, ItemNumbers, Mask, Owners, Times
from stream_recs.arrays.kernels import kernel
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Facts, Kind, Word

SCALE = 100  # ratings are whole hundredths, so that sums are exact
NEUTRAL = 3 * SCALE
UNRATED = -1
ORDINARY_STAY_SECONDS = 20
_LIKE = Word.LIKE.value
_DISLIKE = Word.DISLIKE.value
_CLEAR = Word.CLEAR.value


class Deed(IntEnum):
    """Bits for the behaviours that have an "also" list."""

    VIEWED = 1
    BOUGHT = 2  # for oneself, and not refunded


@dataclass(frozen=True, slots=True)
class Ratings:
    """Columns with one entry per (owner, item), in that order."""

    owner: Owners
    item: ItemNumbers
    rating: Hundredths
    time: Times
    turn: Integers
    undated: Mask
    in_window: Mask
    deeds: Integers  # 0 outside the window

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, which: Mask | Indexes | slice) -> Self:
        return type(self)(*[getattr(self, column)[which] for column in self.__slots__])

    @classmethod
    def join(cls, first: Self, second: Self) -> Self:
        return cls(*[np.concatenate([getattr(first, column), getattr(second, column)]) for column in cls.__slots__])

    @property
    def key(self) -> Integers:
        """Sorted, and the same for one entry in the old and the new ratings of a batch."""
        key: Integers = (self.owner << 32) | self.item
        return key

    def in_time_order(self) -> Indexes:
        """The indexes of the dated entries in the window, owner by owner, from the least recently touched."""
        indexes = np.flatnonzero(self.in_window & ~self.undated)
        owner = self.owner[indexes]
        indexes = indexes[np.argsort((owner << 32) | self.turn[indexes])]
        time = self.time[indexes]
        if ((time[1:] < time[:-1]) & (owner[1:] == owner[:-1])).any():  # events mostly arrive in order
            indexes = indexes[np.lexsort((time, owner))]
        return indexes


class Rated(NamedTuple):
    """Some users' evidence, and the ratings that it gives, entry for entry."""

    evidence: Evidence
    ratings: Ratings

    @classmethod
    def of(cls, facts: Facts, rule: Rule, item_names: Sequence[str]) -> Self:
        evidence = Evidence(facts)
        return cls(evidence, rate(evidence, rule, item_names))


def rate(evidence: Evidence, rule: Rule, item_names: Sequence[str]) -> Ratings:
    """Each entry's rating: the user's latest explicit word if there is one, and otherwise from their behaviour."""
    rating = _from_behaviour(evidence, rule)
    if evidence.any(Kind.WORD):
        rating = _overridden(rating, evidence.word, round(rule.like * SCALE), round(rule.dislike * SCALE))
    in_window = _window(evidence, rating != UNRATED, rule.window, item_names)
    deeds = np.zeros(len(evidence), np.int8)
    if evidence.any(Kind.VISIT):
        deeds[in_window & evidence.has(Kind.VISIT)] |= Deed.VIEWED.value
    if evidence.any(Kind.PURCHASE):
        deeds[in_window & (evidence.purchases > 0)] |= Deed.BOUGHT.value
    return Ratings(
        evidence.owner, evidence.item, rating, evidence.time, evidence.turn, evidence.undated, in_window, deeds
    )


@kernel("int64[:] float64[:] int64 int64")
def _overridden(rating: Hundredths, word: Floats, like: int, dislike: int) -> Hundredths:
    """A word that was taken back, or NaN, leaves the rating. It chooses by arithmetic, which compiles sooner."""
    said = np.fmax(word, _CLEAR) + (word == _LIKE) * (like - _LIKE) + (word == _DISLIKE) * (dislike - _DISLIKE)
    overridden: Hundredths = (rating + (said >= 0) * (said - rating)).astype(np.int64)
    return overridden


class _Behaviour(NamedTuple):
    kinds: tuple[int, ...]  # of the facts that it is measured from
    weight: Callable[[Rule], float]
    measure: Callable[[Evidence], Floats]  # each entry's amount
    goes_stale: bool = False


_BEHAVIOURS = [
    _Behaviour((Kind.VISIT,), attrgetter("click"), attrgetter("visits")),
    _Behaviour((Kind.PLAY,), attrgetter("play"), methodcaller("total", Kind.PLAY)),
    _Behaviour((Kind.SKIP, Kind.ABANDONED), attrgetter("skip"), attrgetter("skips")),
    _Behaviour((Kind.SAVE,), attrgetter("save"), attrgetter("saves"), goes_stale=True),
    _Behaviour((Kind.SHARE,), attrgetter("share"), methodcaller("total", Kind.SHARE)),
    _Behaviour((Kind.PURCHASE,), attrgetter("purchase"), attrgetter("purchases"), goes_stale=True),
    _Behaviour((Kind.GIFT,), attrgetter("gift"), attrgetter("further_gifts")),
]


def _behaviours(evidence: Evidence, rule: Rule) -> list[tuple[float, Floats, bool]]:
    """Of each that the evidence shows and the rule weighs: its weight, its amounts, and whether it goes stale."""
    found = [
        (one.weight(rule), one.measure(evidence), one.goes_stale)
        for one in _BEHAVIOURS
        if not evidence.kinds.isdisjoint(one.kinds) and one.weight(rule)
    ]
    for kind, weight in enumerate(rule.types.values(), Kind.DECLARED):
        if weight and evidence.any(kind):
            found.append((weight, evidence.total(kind), False))
    return found


def _from_behaviour(evidence: Evidence, rule: Rule) -> Hundredths:
    """Each entry's implicit rating in hundredths, or `UNRATED`: 3 + 2·s / (1 + |s|), where s = Σ weight·√amount.

    Only + - * / and √ appear, which IEEE 754 rounds alike everywhere: a writer takes out of the
    tables exactly the rating that a writer on another machine put in.
    """
    behaviours = _behaviours(evidence, rule)
    if not behaviours and not evidence.any(Kind.STAY):
        return np.full(len(evidence), UNRATED)

    score = np.zeros(len(evidence))
    is_rated = np.zeros(len(evidence), bool)
    can_go_stale = (
        evidence.any(Kind.PLAY) and evidence.any(Kind.SAVE, Kind.PURCHASE) and evidence.spans(rule.stale_days * DAY)
    )
    freshness = np.where(evidence.shelved(rule.stale_days * DAY), rule.stale, 1) if can_go_stale else 1
    for weight, amount, goes_stale in behaviours:
        score += weight * np.sqrt(amount) * (freshness if goes_stale else 1)
        is_rated |= amount > 0
    if rule.stay and evidence.any(Kind.STAY):
        stay = evidence.total(Kind.STAY)
        timed = evidence.has(Kind.STAY)
        score += timed * rule.stay * (stay - ORDINARY_STAY_SECONDS) / (stay + ORDINARY_STAY_SECONDS)
        is_rated |= timed
    return np.where(is_rated, np.rint(NEUTRAL + 2 * SCALE * score / (1 + np.abs(score))), UNRATED).astype(np.int64)


def _window(evidence: Evidence, rated: Mask, size: int, item_names: Sequence[str]) -> Mask:
    """Marks each owner's `size` most recently touched rated items, ties by item id."""
    if len(rated) <= size:
        return rated
    in_window = rated.copy()
    for owner in np.flatnonzero(np.bincount(evidence.owner, rated) > size):
        start, end = evidence.owner.searchsorted([owner, owner + 1])
        entries = start + np.flatnonzero(rated[start:end])
        times = evidence.time[entries]
        edge = np.partition(times, -size)[-size]
        tied = entries[times == edge]
        names = [item_names[item] for item in evidence.item[tied].tolist()]
        room = size - np.count_nonzero(times > edge)
        in_window[entries[times < edge]] = False
        by_name = sorted(range(len(names)), key=names.__getitem__)
        in_window[tied[by_name[room:]]] = False
    return in_window
