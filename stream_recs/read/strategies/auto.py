"""Auto: a learned blend of the signals in `signals/`. It ranks the items that are related to the user's, or hot.

    score(j) = Σ weight(signal) · signal(j),  where  weight(signal) = Σ feature(user) · learned(feature, signal)

All other items follow by popularity. `model/blend.py` says how the weights are learned, and `write/training.py` when.

>>> recs.recommend("Ben", explain=True)[0].explanation[0].text
'because you rated Dr. Dog'
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stream_recs.api.events.times import MINUTE
from stream_recs.arrays import Floats, ItemNumbers, Scores
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.blend import Weights
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.related import Related, hot_items
from stream_recs.read.signals import SIGNALS, disliked
from stream_recs.read.statistics import clock_of, heat_of, totals_of
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View

_LONGEST_ABSENCE = 16  # as ln(minutes)


class UserFeatures(NamedTuple):
    base: float
    time_away: float
    inexperience: float
    last_item_rarity: float


LEARNED = [signal for signal in SIGNALS if signal.is_learned]
_FIXED = [signal for signal in SIGNALS if not signal.is_learned]
STARTING_WEIGHTS = Weights(
    UserFeatures._fields,
    tuple(signal.name for signal in LEARNED),
    np.outer(UserFeatures(1, 0, 0, 0), [signal.starting_weight for signal in LEARNED]),
)


def features_of(context: Context) -> Floats:
    related = context.shared(Related)
    minutes_away = max(context.view.derived(clock_of) - related.last_seen, 0) / MINUTE
    features = UserFeatures(
        base=1,
        time_away=math.log1p(minutes_away) / _LONGEST_ABSENCE,
        inexperience=0.5 / math.sqrt(len(context.ratings) or 1),
        last_item_rarity=0.5 / float(related.liked_roots[0]) if len(related.liked) else 0.5,
    )
    return np.array(features)


def learned_weights(view: View) -> Floats:
    """By feature and signal. Each shard learns from its own users, and this is their mean."""
    shards = view.learned_weights()
    if not shards:
        return STARTING_WEIGHTS.values
    total = sum((examples + 1) * _completed(weights) for weights, examples in shards)
    return np.asarray(total / sum(examples + 1 for _, examples in shards))


@lru_cache(maxsize=256)
def _completed(learned: Weights) -> Floats:
    return STARTING_WEIGHTS.updated_from(learned).values


def signal_weights(features: Floats, learned: Floats) -> Floats:
    """One for each of the strategy's signals."""
    return np.append(features @ learned, [signal.starting_weight for signal in _FIXED])


def scores_of(candidates: Candidates) -> Scores:
    values = np.array([signal.values(candidates) for signal in STRATEGY.signals])
    return weighted_sum(values, _weights(candidates.context))


def _weights(context: Context) -> Floats:
    return signal_weights(features_of(context), context.view.derived(learned_weights))


def _related_or_hot(context: Context) -> ItemNumbers:
    related = context.shared(Related)
    liked = len(related.liked)
    if not liked:
        return related.items[:0]
    is_chosen = related.counts[:liked].sum(axis=0) > 0
    is_chosen[related.items.searchsorted(context.view.nearly_fresh(hot_items))] = True
    is_chosen &= totals_of(context.view).users.take(related.items) > 0
    chosen: ItemNumbers = related.items[is_chosen]
    return chosen


def _known_items(context: Context) -> ItemNumbers:
    return np.flatnonzero((totals_of(context.view).users > 0) | catalogue_of(context.view).listed)


def _standings(view: View) -> Scores:
    """What is popular, with what is trending counting for more."""
    standings: Scores = np.log1p(totals_of(view).fans) / 2 + np.log1p(view.derived(heat_of) * 10)
    return standings


def _standing(candidates: Candidates) -> Scores:
    standings = candidates.view.derived(_standings)
    pushes = disliked.SIGNAL.starting_weight * disliked.SIGNAL.values(candidates)
    return standings.take(candidates.items) + pushes * float(standings.max())


_FOR_ANYONE = Strategy([Signal("standing", _standing, words="popular")], _known_items)
STRATEGY = Strategy([*LEARNED, *_FIXED], _related_or_hot, _weights, fallback=_FOR_ANYONE, needs_user=False)
