"""Teaches `auto` on the write path: for a sample of new events, rank as if asked just before, then learn the answer."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto

import numpy as np

from stream_recs.api.events.times import HOUR
from stream_recs.arrays.grouping import among
from stream_recs.model.blend import Blend
from stream_recs.model.ratings import NEUTRAL, Ratings, differences
from stream_recs.read.strategies.auto import Blended, weights_of
from stream_recs.read.strategies.trending import clock_of
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.views.shard_view import ShardView

# The share of the time that learning may take. While the weights are young, it may also have the writer's spare time.
_SHARE = 0.05
_SHARE_OF_SPARE_TIME = 0.7
_SHARE_IN_A_REPLAY = 0.4
_EARLY_LESSONS = 3000
_SAVED_SECONDS = 0.1
_FRESH_EVENTS = 50  # later ones in a batch would be ranked from staler trends than a real query has
_LESSONS_PER_COMMIT = 8
_LESSONS_PER_USER = 20
_LESSONS_REMEMBERED = 400  # so that no one user or bot can steer the weights
_TOP = 10
_RIVALS = 300  # a choice is learned against this many of the best, since only the top of a list matters


class Training(Enum):
    NOT = auto()  # the batch is not in time order, or holds no events
    SPARINGLY = auto()  # many clients are waiting
    IN_SPARE_TIME = auto()
    EAGERLY = auto()  # no client is waiting


class Trainer:
    def __init__(self, view: ShardView) -> None:
        self._view = view
        self._teachers: deque[str] = deque(maxlen=_LESSONS_REMEMBERED)
        self._seconds = _SAVED_SECONDS
        self._counted_at = time.monotonic()
        self.spare_seconds = 0.0  # for which the writer has stood idle since the last batch

    def learn(
        self, state: State, users: Sequence[str], old: Ratings, new: Ratings, training: Training
    ) -> tuple[Blend | None, int, int]:
        """The blend to commit with a batch, if it has changed; the lessons taken; and how many of them were hits.

        `state` is from before the batch.
        """
        start = time.monotonic()
        young = state.lessons < _EARLY_LESSONS
        share = _SHARE_IN_A_REPLAY if young and training is Training.EAGERLY else _SHARE
        earned = share * (start - self._counted_at)
        if young and training is Training.IN_SPARE_TIME:
            earned += _SHARE_OF_SPARE_TIME * self.spare_seconds
        self._seconds = min(self._seconds + earned, _SAVED_SECONDS)
        self.spare_seconds = 0.0
        self._counted_at = start
        blend = None
        lessons = 0
        hits = 0
        if self._seconds > 0 and state.events:
            with suppress(StaleRead):
                for blend, hit in self._lessons(state, users, old, new):  # noqa: B007
                    lessons = lessons + 1
                    hits = hits + hit
                    if lessons == _LESSONS_PER_COMMIT or time.monotonic() - start > self._seconds:
                        break
            self._seconds -= time.monotonic() - start
            if training is Training.EAGERLY:
                # Its first lesson reads the whole journal, which must not cost it the rest.
                self._seconds = max(self._seconds, -_SAVED_SECONDS / 5)
        return blend, lessons, hits

    def _lessons(self, state: State, users: Sequence[str], old: Ratings, new: Ratings) -> Iterator[tuple[Blend, bool]]:
        view = self._view
        blend = None
        taught = set()
        for entry in _first_likes(old, new):
            user = users[new.owner[entry]]
            item = new.item[entry]
            when = new.time[entry]
            if user in taught or self._teachers.count(user) >= _LESSONS_PER_USER:
                continue
            own = new[slice(*new.owner.searchsorted([new.owner[entry], new.owner[entry] + 1]))]
            earlier = own[(own.time < when) | ((own.time == when) & (own.turn < new.turn[entry]))]
            if not (earlier.rating >= NEUTRAL).any():
                continue
            view.move_to(state)
            if when < view.derived(clock_of) - HOUR:
                continue  # it has come late, so the tables already know what followed it
            blend = blend or self._stored()
            blended = Blended(view, earlier, blend.weights)
            rivals = np.flatnonzero(blended.chosen & ~among(blended.items, earlier.item))
            if len(rivals) > _RIVALS:
                rivals = rivals[np.argpartition(blended.scores[rivals], -_RIVALS)[-_RIVALS:]]
            self._teachers.append(user)
            taught.add(user)
            signals = blended.signals
            scores = blended.scores[rivals]
            hit = False
            matches = blended.items[rivals] == item
            if matches.any():
                chosen = int(matches.argmax())
                blend = blend.taught(signals.state, signals.values[:, rivals], scores, chosen)
                hit = bool(np.count_nonzero(scores > scores[chosen]) < _TOP)
            yield blend, hit

    def _stored(self) -> Blend:
        weights = weights_of(self._view)
        certainty = self._view.shard.certainty()
        return Blend(weights, certainty.reshape(weights.size, -1)) if len(certainty) else Blend.starting_from(weights)


def _first_likes(old: Ratings, new: Ratings) -> list[int]:
    """Among the batch's earliest entries, those of a user taking to an item for the first time."""
    _, first = differences(old, new, lambda ratings: ratings.item)
    entries = np.flatnonzero(first)
    entries = entries[np.lexsort((new.turn[entries], new.time[entries]))[:_FRESH_EVENTS]]
    likes: list[int] = entries[new.rating[entries] >= NEUTRAL].tolist()
    return likes
