"""How far the user's recent skips and dislikes outvote their likes, among the items that share its users."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.model.relations import Relation
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.history import History
from stream_recs.read.related import Related, of_candidates

_NO_VOTE = 0.3  # votes that are far smaller than this say nothing


def _values(candidates: Candidates) -> Scores:
    history = candidates.context.shared(History)
    if not len(history.disliked):
        return np.zeros(len(candidates.items), np.float32)
    related = candidates.context.shared(Related)
    votes = np.abs(history.stars.take(history.entries) - 3) * (
        history.lately.take(history.entries) + 4 * history.just_now
    )
    liked = len(history.liked)
    in_favour = related.sum(Relation.COSINE, votes[:liked])
    votes[:liked] = 0
    against = related.sum(Relation.COSINE, votes)
    return of_candidates(candidates, np.square(against / (against + in_favour + _NO_VOTE)))


SIGNAL = Signal("disliked", _values, starting_weight=-4, is_learned=False)
