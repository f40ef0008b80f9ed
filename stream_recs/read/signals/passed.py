"""How often others met it within a few steps of what the user has just skipped or rated low.

On some sites that still tells where the user is looking, so its weight is only learned.
"""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.model.relations import Relation
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.history import History
from stream_recs.read.related import Related, of_candidates


def _values(candidates: Candidates) -> Scores:
    history = candidates.context.shared(History)
    if not len(history.disliked):
        return np.zeros(len(candidates.items), np.float32)
    weights = np.zeros(len(history.entries))
    weights[len(history.liked) :] = 1 / history.dislike_ranks
    return of_candidates(candidates, np.log(1 + candidates.context.shared(Related).sum(Relation.STEPS, weights)))


SIGNAL = Signal("passed", _values, starting_weight={"visit": 0, "back": 0, "short": 0, "niche": 0})
