"""Again: what the user has bought or played, and still likes.

    score(j) = ln(times bought or played) + the score of `auto`, which is a logarithm of odds too

>>> _ = recs.ingest({"user": "Amy", "item": "Phoenix", "type": "play", "quantity": 9})
>>> [entry.item for entry in recs.recommend("Amy", strategy="again")]
['Phoenix']
"""

import numpy as np

from stream_recs.arrays import Floats, Indexes, ItemNumbers, Scores
from stream_recs.model.facts import Kind
from stream_recs.model.ratings import NEUTRAL
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, Strategy
from stream_recs.read.strategies import auto


def _times_used(context: Context) -> Floats:
    """By entry."""
    return context.evidence.purchases + context.evidence.total(Kind.PLAY)


def _used_items(context: Context) -> ItemNumbers:
    ratings = context.ratings
    return ratings.item[(context.shared(_times_used) > 0) & (ratings.rating >= NEUTRAL)]


def _habit(candidates: Candidates) -> Scores:
    entries = candidates.context.ratings.item.searchsorted(candidates.items)
    return np.log(candidates.context.shared(_times_used)[entries]) + auto.scores_of(candidates)


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    """Each item is its own reason."""
    entries = candidates.context.ratings.item.searchsorted(candidates.items[indexes])
    return Parts(entries.tolist(), np.diag(candidates.context.shared(_times_used)[entries]))


STRATEGY = Strategy([Signal("habit", _habit, parts=_parts)], _used_items, lists_seen=True)
