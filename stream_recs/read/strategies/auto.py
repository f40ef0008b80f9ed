"""Auto: a learned blend ranks the items that are related to the user's, or hot. The rest follow by popularity.

`signals.py` says what the signals are, `model/blend.py` how their weights are learned, and `learning.py` when.
"""

import time
from collections.abc import Iterator

import numpy as np

from stream_recs.api.queries import RecommendQuery
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import among, weighted_sum
from stream_recs.model.ratings import Ratings
from stream_recs.model.tables.totals import Total
from stream_recs.read.strategies.base import Cause, Context, Ranking, largest_causes, totals
from stream_recs.read.strategies.signals import PERSONAL, STATE_SIZE, Signal, Signals
from stream_recs.read.strategies.trending import heat_of
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View

_HOT_ITEMS = 200
_LARGE_CATALOGUE = 10_000
_DISLIKED = -0.7  # not learned: skips and dislikes always push similar items down
_STARTING = {
    Signal.TOGETHER: 1.0,
    Signal.TASTE: 0.2,
    Signal.NEAR: 1.1,
    Signal.NEXT: 0.5,
    Signal.BEFORE: 0.4,
    Signal.NEXT_TO_LAST: 0.3,
    Signal.BEFORE_LAST: 0.2,
    Signal.PREDICTED: 0.4,
    Signal.MINUTES: 0.2,
    Signal.HOURS: 0.1,
    Signal.DAY: 0.2,
    Signal.WEEKS: 0.2,
    Signal.SHOWN: 0.0,
    Signal.FANS: -0.3,  # the trends and the personal signals already favour what is popular
    Signal.NEW: 0.0,
}
_WORDS = {
    Signal.PREDICTED: "rated highly by people like you",
    Signal.FANS: "popular",
    Signal.WEEKS: "popular",
    Signal.NEW: "new",
}


def rank(context: Context, query: RecommendQuery) -> Ranking:
    view = context.view
    blended = Blended(view, context.ratings, weights_of(view))
    chosen = blended.chosen.nonzero()[0]
    items = blended.items[chosen]
    scores = blended.scores[chosen].astype(float)

    def tiers() -> Iterator[tuple[Array, Array]]:
        yield items, scores
        standing = view.derived(_standing).copy()
        others = view.derived(_has_events) | catalogue_of(view).listed
        standing[blended.items] += _DISLIKED * blended.signals.disliked * standing.max(initial=0)
        if len(scores):
            standing += min(scores.min() - standing.max() - 1, 0)
        others[items] = False
        yield np.flatnonzero(others), standing[others]

    def causes(listed: Array) -> list[list[Cause]]:
        is_chosen = among(listed, items)
        of_chosen = iter(blended.causes(blended.items.searchsorted(listed[is_chosen])))
        standings = view.derived(_standing)[listed].tolist()
        return [
            next(of_chosen) if was_chosen else [Cause(standing, "popular")]
            for was_chosen, standing in zip(is_chosen.tolist(), standings, strict=True)
        ]

    return Ranking(tiers(), causes)


def weights_of(view: View) -> Array:
    if view.state.weights:
        return np.frombuffer(view.state.weights, "<f8").reshape(STATE_SIZE, len(Signal))
    weights = np.zeros((STATE_SIZE, len(Signal)))
    weights[0, list(_STARTING)] = list(_STARTING.values())
    return weights


class Blended:
    """One user's scores for some sorted `items`, their own among them. Only the `chosen` ones are listed by `auto`."""

    def __init__(self, view: View, ratings: Ratings, weights: Array) -> None:
        self.signals = signals = Signals(view, ratings, view.derived(_hot))
        self._weights = (signals.state @ weights).astype(signals.values.dtype)
        self.scores = weighted_sum(signals.values, self._weights) + _DISLIKED * signals.disliked
        self.items = signals.items
        self.chosen = signals.related & signals.likes_something & view.derived(_has_events).take(self.items)

    def causes(self, indexes: Array) -> list[list[Cause]]:
        """The largest causes of the scores at some places: items that the user liked, and words for other signals."""
        parts = (self.signals.values[:, indexes].T * self._weights).astype(float)
        by_item = sum(parts[:, [signal]] * self.signals.shares(signal, indexes) for signal in range(PERSONAL))
        by_words: dict[str, Array] = {}
        for signal in list(Signal)[PERSONAL:]:
            words = _WORDS.get(signal, "trending")
            by_words[words] = by_words.get(words, 0) + parts[:, signal]
        amounts = np.column_stack([by_item, *by_words.values()])
        return largest_causes(amounts, [*self.signals.liked.tolist(), *by_words])


def _has_events(view: View) -> Array:
    return totals(view, Total.SEEN)[0] > 0


def _standing(view: View) -> Array:
    """For anyone: what is popular, with what is trending counting for more."""
    _, fans = totals(view, Total.SEEN)
    standing: Array = np.log1p(fans) / 2 + np.log1p(view.derived(heat_of) * 10)
    return standing


class _LastHot:
    names: list[str] | None = None
    items: Array
    until = 0.0


def _hot(view: View) -> Array:
    """Finding them takes every item's trend, so in a large catalogue the same ones serve for a second."""
    last = view.kept(_LastHot)
    if len(view.items) <= _LARGE_CATALOGUE or last.names is not view.items.names or time.monotonic() > last.until:
        heat = view.derived(heat_of)
        edge = np.partition(heat, -_HOT_ITEMS)[-_HOT_ITEMS] if len(heat) > _HOT_ITEMS else 0
        last.items = np.flatnonzero(heat > edge)
        last.names = view.items.names
        last.until = time.monotonic() + 1
    return last.items
