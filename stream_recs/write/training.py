"""Trains `auto` on the write path: for a sample of new events, rank as if asked just before, then learn the answer."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from stream_recs.api.events.times import HOUR
from stream_recs.api.queries import GuestQuery
from stream_recs.arrays.grouping import among, weighted_sum
from stream_recs.model.blend import Blend
from stream_recs.model.facts import Facts
from stream_recs.model.profiles import Profiles
from stream_recs.model.ratings import NEUTRAL, Ratings, differences
from stream_recs.read.context import Candidates, Context
from stream_recs.read.stages.signals import compute_signals
from stream_recs.read.statistics import clock_of
from stream_recs.read.strategies.auto import LEARNED, STARTING_WEIGHTS, STRATEGY, features_of, signal_weights
from stream_recs.store.schema.blends import unpack_blend
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.views.shard_view import ShardView

# The share of the time that learning may take. While the weights are young, it may also have the writer's spare time.
_SHARE = 0.05
_SHARE_OF_SPARE_TIME = 0.7
_SHARE_IN_A_REPLAY = 0.4
_EARLY_EXAMPLES = 3000
_SAVED_SECONDS = 0.1
_FRESH_EVENTS = 50  # later ones in a batch would be ranked from staler trends than a real query has
_EXAMPLES_PER_COMMIT = 8
_EXAMPLES_PER_USER = 20
_EXAMPLES_REMEMBERED = 400  # so that no one user or bot can steer the weights
_TOP = 10
_RIVALS = 300  # a choice is learned against this many of the best, since only the top of a list matters


class Training(Enum):
    NOT = auto()  # the batch is not in time order, or holds no events
    SPARINGLY = auto()  # many clients are waiting
    IN_SPARE_TIME = auto()
    EAGERLY = auto()  # no client is waiting


class Trained(NamedTuple):
    blend: Blend | None = None  # if it has changed
    examples: int = 0
    hits: int = 0  # examples whose item was in the top ten just before


class Trainer:
    def __init__(self, view: ShardView) -> None:
        self._view = view
        self._recent_users: deque[str] = deque(maxlen=_EXAMPLES_REMEMBERED)
        self._seconds = _SAVED_SECONDS
        self._counted_at = time.monotonic()
        self.spare_seconds = 0.0  # for which the writer has stood idle since the last batch

    def train(self, state: State, profiles: Profiles, old: Ratings, new: Ratings, training: Training) -> Trained:
        """`state` and `old` are from before the batch, and `profiles` and `new` from after it."""
        start = time.monotonic()
        is_young = state.lessons < _EARLY_EXAMPLES
        share = _SHARE_IN_A_REPLAY if is_young and training is Training.EAGERLY else _SHARE
        earned = share * (start - self._counted_at)
        if is_young and training is Training.IN_SPARE_TIME:
            earned += _SHARE_OF_SPARE_TIME * self.spare_seconds
        self._seconds = min(self._seconds + earned, _SAVED_SECONDS)
        self.spare_seconds = 0.0
        self._counted_at = start
        trained = Trained()
        if self._seconds > 0 and state.events:
            with suppress(StaleRead):
                for context, item in self._examples(state, profiles, old, new):
                    blend, is_hit = _trained_on(trained.blend or self._stored(), context, item)
                    trained = Trained(blend, trained.examples + 1, trained.hits + is_hit)
                    if trained.examples == _EXAMPLES_PER_COMMIT or time.monotonic() - start > self._seconds:
                        break
            self._seconds -= time.monotonic() - start
            if training is Training.EAGERLY:
                # Its first example reads the whole journal, which must not cost it the rest.
                self._seconds = max(self._seconds, -_SAVED_SECONDS / 5)
        return trained

    def _examples(self, state: State, profiles: Profiles, old: Ratings, new: Ratings) -> Iterator[tuple[Context, int]]:
        """Each is a user as they were just before they took to an item, and that item."""
        users = set()
        for entry in _first_likes(old, new):
            user = profiles.keys[new.owner[entry]]
            if user in users or self._recent_users.count(user) >= _EXAMPLES_PER_USER:
                continue
            earlier = _earlier_entries(new, entry)
            if not (earlier.rating >= NEUTRAL).any():
                continue
            self._view.move_to(state)
            if new.time[entry] < self._view.derived(clock_of) - HOUR:
                continue  # it has come late, so the tables already know what followed it
            self._recent_users.append(user)
            users.add(user)
            yield Context(self._view, GuestQuery(), _facts_of(profiles.facts, earlier)), int(new.item[entry])

    def _stored(self) -> Blend:
        blend = Blend.starting_from(STARTING_WEIGHTS)
        weights = self._view.state.weights
        return blend.updated_from(unpack_blend(weights, self._view.shard.packed_precision())) if weights else blend


def _trained_on(blend: Blend, context: Context, item: int) -> tuple[Blend, bool]:
    """The blend after this choice, and whether the item was in the top ten before."""
    items = STRATEGY.candidates(context)
    candidates = Candidates(context, items[~among(items, context.ratings.item)])
    features = features_of(context)
    values = compute_signals(STRATEGY, candidates)
    scores = weighted_sum(values, signal_weights(features, blend.weights.values))
    rivals = np.argsort(-scores)[:_RIVALS]
    ranks = np.flatnonzero(candidates.items[rivals] == item)
    if not len(ranks):
        return blend, False
    return blend.trained(features, values[: len(LEARNED), rivals], scores[rivals], int(ranks[0])), bool(ranks[0] < _TOP)


def _earlier_entries(ratings: Ratings, entry: int) -> Ratings:
    """The same user's entries from before this one."""
    start, end = ratings.owner.searchsorted([ratings.owner[entry], ratings.owner[entry] + 1])
    own = ratings[start:end]
    is_tied = own.time == ratings.time[entry]
    return own[(own.time < ratings.time[entry]) | (is_tied & (own.turn < ratings.turn[entry]))]


def _facts_of(facts: Facts, entries: Ratings) -> Facts:
    return facts[among(facts.key >> 8, entries.key)]


def _first_likes(old: Ratings, new: Ratings) -> list[int]:
    """Among the batch's earliest entries, those of a user taking to an item for the first time."""
    _, first = differences(old, new, lambda ratings: ratings.item)
    entries = np.flatnonzero(first)
    entries = entries[np.lexsort((new.turn[entries], new.time[entries]))[:_FRESH_EVENTS]]
    likes: list[int] = entries[new.rating[entries] >= NEUTRAL].tolist()
    return likes
