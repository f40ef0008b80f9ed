"""Ratings: the rule applied to evidence, and the window of items that enter the pair table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Kind, Word
from stream_recs.model.rule import Rule

SCALE = 100  # ratings are whole hundredths, so that sums are exact
NEUTRAL = 3 * SCALE
UNRATED = -1
ORDINARY_STAY_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Ratings:
    """Columns with one entry per (owner, item), in that order."""

    owner: Array
    item: Array
    rating: Array
    time: Array
    turn: Array
    in_window: Array

    def __len__(self) -> int:
        return len(self.item)


def rate(evidence: Evidence, rule: Rule, item_names: Sequence[str]) -> Ratings:
    rating = _from_behaviour(evidence, rule)
    if evidence.any(Kind.WORD):
        word = evidence.word
        word[word == Word.LIKE] = round(rule.like * SCALE)
        word[word == Word.DISLIKE] = round(rule.dislike * SCALE)
        rating = np.where(word >= 0, word, rating)
    rating = rating.astype(np.int64)
    in_window = _window(evidence, rating != UNRATED, rule.window, item_names)
    return Ratings(evidence.owner, evidence.item, rating, evidence.time, evidence.turn, in_window)


def _from_behaviour(evidence: Evidence, rule: Rule) -> Array:
    """rating = 3 + 2·s / (1 + |s|), where s = Σ weight·√amount.

    Only + - * / and √ appear, which IEEE 754 rounds alike everywhere: a writer takes out of the
    tables exactly the rating that a writer on another machine put in.
    """
    behaviours: list[tuple[tuple[int, ...], float, Callable[[], Array]]] = [
        ((Kind.VISIT,), rule.click, lambda: evidence.visits),
        ((Kind.PLAY,), rule.play, lambda: evidence.total(Kind.PLAY)),
        ((Kind.SKIP, Kind.ABANDONED), rule.skip, lambda: evidence.skips),
        ((Kind.SAVE,), rule.save, lambda: np.minimum(evidence.total(Kind.SAVE), 1)),
        ((Kind.SHARE,), rule.share, lambda: evidence.total(Kind.SHARE)),
        ((Kind.PURCHASE,), rule.purchase, lambda: evidence.purchases),
    ]
    for kind, weight in enumerate(rule.types.values(), Kind.DECLARED):
        behaviours.append(((kind,), weight, lambda kind=kind: evidence.total(kind)))  # type: ignore[misc]

    score, speaks = np.zeros(len(evidence)), np.zeros(len(evidence), bool)
    for kinds, weight, measure in behaviours:
        if weight and evidence.any(*kinds):
            amount = measure()
            score += weight * np.sqrt(amount)
            speaks |= amount > 0
    if rule.stay and evidence.any(Kind.STAY):
        stay, timed = evidence.total(Kind.STAY), evidence.has(Kind.STAY)
        score += timed * rule.stay * (stay - ORDINARY_STAY_SECONDS) / (stay + ORDINARY_STAY_SECONDS)
        speaks |= timed
    return np.where(speaks, np.rint(NEUTRAL + 2 * SCALE * score / (1 + np.abs(score))), UNRATED)


def _window(evidence: Evidence, rated: Array, size: int, item_names: Sequence[str]) -> Array:
    """Marks each owner's `size` most recently touched rated items, ties by item id."""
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
        in_window[tied[sorted(range(len(names)), key=names.__getitem__)[room:]]] = False
    return in_window
