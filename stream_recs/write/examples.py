"""Finds training examples in a batch: a user as they were, and the items that they then took to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_recs.api.times import HOUR
from stream_recs.arrays import Indexes, ItemNumbers
from stream_recs.arrays.grouping import among
from stream_recs.model.facts import OCCASION, Facts
from stream_recs.model.profiles import Profiles
from stream_recs.model.ratings import NEUTRAL, Ratings

_FRESH_EVENTS = 50  # later ones in a batch would be ranked from staler trends than a real query has
_HIDDEN_ONE_IN = 5


class Change(NamedTuple):
    """Some users' profiles and ratings, before a batch and after it."""

    old_profiles: Profiles
    new_profiles: Profiles
    old: Ratings
    new: Ratings


class Example(NamedTuple):
    user: str  # the key of the profile
    facts: Facts
    answers: ItemNumbers  # in rising order
    time: int
    is_undated: bool = False

    def is_late(self, clock: int) -> bool:
        """If so, the tables already know what followed it."""
        return not self.is_undated and self.time < clock - HOUR


def examples_in(change: Change) -> Iterator[Example]:
    """At most one for each user: first of those with the batch's earliest events, then of those with undated rows."""
    new = change.new
    first_touches = np.flatnonzero(~among(new.key, change.old.key))
    first_touches = first_touches[np.lexsort((new.turn[first_touches], new.time[first_touches]))]
    likes = first_touches[new.rating[first_touches] >= NEUTRAL]
    dated = likes[~new.undated[likes]]
    fresh = dated[np.isin(dated, first_touches[:_FRESH_EVENTS])]
    for owner in dict.fromkeys(new.owner[fresh].tolist()):
        yield from _next_items(change, owner, dated[new.owner[dated] == owner])
    undated = likes[new.undated[likes]]
    for owner in np.unique(new.owner[undated]).tolist():
        yield from _hidden_items(change, owner, undated[new.owner[undated] == owner])


def _next_items(change: Change, owner: int, likes: Indexes) -> Iterator[Example]:
    """Within a visit the answer is the next item. After an absence, it is all those of the first hour."""
    known = change.old[change.old.owner == owner]
    if not (known.rating >= NEUTRAL).any():
        return
    times = change.new.time[likes]
    was_away = times[0] - known.time.max() >= OCCASION
    answers = likes[times < times[0] + HOUR] if was_away else likes[:1]
    facts = _own(change.old_profiles.facts, owner)
    yield Example(change.old_profiles.keys[owner], facts, np.sort(change.new.item[answers]), int(times[0]))


def _hidden_items(change: Change, owner: int, likes: Indexes) -> Iterator[Example]:
    """Some of the batch's likes, which are not in the tables yet, are hidden from the rest of the profile."""
    own = change.new[change.new.owner == owner]
    count = np.count_nonzero(own.rating >= NEUTRAL) // _HIDDEN_ONE_IN
    if not count:
        return
    key = change.new_profiles.keys[owner]
    hidden = np.sort(change.new.item[np.random.default_rng(int(key, 16)).permutation(likes)[:count]])
    facts = _own(change.new_profiles.facts, owner)
    yield Example(key, facts[~among(facts.item, hidden)], hidden, 0, is_undated=True)


def _own(facts: Facts, owner: int) -> Facts:
    return facts[facts.owner == owner]
