"""Trains `auto` on the write path: for a sample of new events, rank as if asked just before, then learn the answer.

The sample goes by the count of events and never by the clock, so one log always gives the same weights.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_recs.api.queries import ListQuery
from stream_recs.arrays.grouping import among, weighted_sum
from stream_recs.model.blend import Blend
from stream_recs.read.context import Candidates, Context
from stream_recs.read.history import features_of
from stream_recs.read.stages.finalists import FINALISTS
from stream_recs.read.stages.signals import values_of
from stream_recs.read.statistics import best_indexes, clock_of
from stream_recs.read.strategies.auto import IS_LEARNED, STARTING_WEIGHTS, STRATEGY, completed
from stream_recs.store.schema.blends import unpack_blend, unpack_weights
from stream_recs.store.schema.state import StaleRead, State
from stream_recs.store.views.shard_view import ShardView
from stream_recs.write.examples import Change, Example, examples_in

# After large batches, reading their changes costs more than the examples do, so those come in bursts.
_EVENTS_PER_BURST = 20_000
_BURST = 12
_EARLY_EXAMPLES = 5000  # until the weights have had this many, small batches and replays give more
_EVENTS_PER_EARLY_EXAMPLE = 4
_SMALL_BATCH = 500
_EXAMPLES_PER_USER = 20  # among the last few, so that no one user or bot can steer the weights
_EXAMPLES_REMEMBERED = 400
_TOP = 10


class Training(Enum):
    NOT = auto()  # the batch is not in time order, or holds no events
    SPARINGLY = auto()  # many clients are waiting
    ORDINARILY = auto()
    EAGERLY = auto()  # no client is waiting


class Trained(NamedTuple):
    blend: Blend | None = None  # if it has changed
    examples: int = 0
    hits: int = 0  # examples with an answer in the top ten just before


class Trainer:
    def __init__(self, view: ShardView) -> None:
        self._view = view
        self._view.age_by_events()
        self._recent_users: deque[str] = deque(maxlen=_EXAMPLES_REMEMBERED)

    def train(self, state: State, change: Change, events: int, training: Training) -> Trained:
        """`state` is from before the batch, which has this many events."""
        trained = Trained()
        with suppress(StaleRead):  # another process has compacted the journal meanwhile
            for example in islice(self._examples(state, change), _ration(state, events, training)):
                context = Context(self._view, ListQuery(), example.facts)
                blend, is_hit = _trained_on(trained.blend or self._stored(), context, example)
                trained = Trained(blend, trained.examples + 1, trained.hits + is_hit)
        return trained

    def _examples(self, state: State, change: Change) -> Iterator[Example]:
        for example in examples_in(change):
            if self._recent_users.count(example.user) >= _EXAMPLES_PER_USER:
                continue
            self._view.move_to(state)
            if not example.is_late(self._view.derived(clock_of)):
                self._recent_users.append(example.user)
                yield example

    def _stored(self) -> Blend:
        blend = Blend.starting_from(STARTING_WEIGHTS)
        weights = self._view.state.weights
        return blend.updated_from(unpack_blend(weights, self._view.shard.packed_precision())) if weights else blend


def _ration(state: State, events: int, training: Training) -> int:
    """How many examples a batch of events may give."""
    if training is Training.NOT or not state.events:
        return 0
    if _multiples_passed(state.events, events, _EVENTS_PER_BURST):
        return _BURST
    if state.weights and unpack_weights(state.weights).examples >= _EARLY_EXAMPLES:
        return 0
    early = _multiples_passed(state.events, events, _EVENTS_PER_EARLY_EXAMPLE)
    if training is Training.EAGERLY:
        return min(early, _BURST // 2)
    return min(early, 1) if training is Training.ORDINARILY and events <= _SMALL_BATCH else 0


def _multiples_passed(before: int, more: int, step: int) -> int:
    return (before + more) // step - before // step


def _trained_on(blend: Blend, context: Context, example: Example) -> tuple[Blend, bool]:
    """The blend after this example, and whether it had an answer in its top ten before."""
    items = STRATEGY.candidates(context)
    candidates = Candidates(context, items[~among(items, context.ratings.item)])
    features = features_of(context)
    weights = features @ completed(blend.weights)
    cheap = values_of(STRATEGY.cheap_signals, candidates)
    scores = weighted_sum(cheap, weights[: len(cheap)])
    best = best_indexes(context.view, candidates.items, scores, FINALISTS)
    finalists = Candidates(context, candidates.items[best])
    is_answer = among(finalists.items, example.answers)

    values = np.zeros((len(weights), len(best)))
    values[: len(cheap)] = cheap[:, best]
    if example.is_undated and is_answer.any():  # elsewhere the costly signals count for too little to pay their cost
        values[len(cheap) :] = values_of(STRATEGY.costly_signals, finalists)
    scores = weights @ values
    is_hit = bool(is_answer[np.argsort(-scores)[:_TOP]].any())
    return blend.trained(features, values, scores, is_answer, IS_LEARNED), is_hit
