"""What fills `auto`'s list: for a newcomer, and after the items that are related to the user's.

    score(j) = ln(1 + fans) / 2 + ln(1 + 10 · heat) + 2 · ln(approval)

An untried item scores 0, and one that its users dislike less. Likeness in content to the user's latest items raises
the score, and sharing users with those that they dislike lowers it.

>>> recs.recommend("a newcomer", explain=True)[0].explanation[0].text
'popular'
"""

import numpy as np

from stream_recs.arrays import Floats, Indexes, ItemNumbers, Scores
from stream_recs.read.content import content_model, has_content
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, Strategy
from stream_recs.read.history import History
from stream_recs.read.signals import disliked
from stream_recs.read.statistics import approval_of, heat_of
from stream_recs.read.totals import totals_of
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View

_LATEST_LIKES = 5


def _known_items(context: Context) -> ItemNumbers:
    return np.flatnonzero((totals_of(context.view).users > 0) | catalogue_of(context.view).listed)


def _standings(view: View) -> Scores:
    popularity = np.log1p(totals_of(view).fans) / 2 + np.log1p(10 * view.derived(heat_of))
    standings: Scores = popularity + 2 * approval_of(view, np.arange(len(view.items)))
    return standings


def _standing(candidates: Candidates) -> Scores:
    return candidates.view.derived(_standings).take(candidates.items)


def _likenesses(candidates: Candidates) -> Floats:
    """A row for each of the user's latest liked items, the latest counting most."""
    context = candidates.context
    if not has_content(context):
        return np.zeros((0, len(candidates.items)))
    index = context.shared(content_model).index
    latest = context.ratings.item[context.shared(History).liked[:_LATEST_LIKES]]
    return np.array([index.likeness(item, candidates.items) / rank for rank, item in enumerate(latest.tolist(), 1)])


def alike(candidates: Candidates) -> Scores:
    """Likeness in content to the user's latest items."""
    total: Scores = candidates.shared(_likenesses).sum(axis=0)
    return total


def _alike_parts(candidates: Candidates, indexes: Indexes) -> Parts:
    likenesses = candidates.shared(_likenesses)
    return Parts(candidates.context.shared(History).liked[: len(likenesses)].tolist(), likenesses[:, indexes].T)


def _weights(context: Context) -> Floats:
    """The personal signals are scaled to the spread of the standings."""
    highest = max(float(context.view.derived(_standings).max(initial=0)), 1)
    return np.array([1, 3 * highest, -2 * highest])


_SIGNALS = [
    Signal("standing", _standing, words="popular"),
    Signal("alike", alike, parts=_alike_parts),
    disliked.SIGNAL,
]
STRATEGY = Strategy(_SIGNALS, _known_items, _weights)
