"""How far the user's recent skips and dislikes outvote their likes, among the items that share its users."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.history import History
from stream_recs.read.related import Related, of_candidates

_NO_VOTE = 0.3  # votes that are far smaller than this say nothing


def _values(candidates: Candidates) -> Scores:
    history = candidates.context.shared(History)
    if not len(history.disliked):
        return np.zeros(len(candidates.items), np.float32)
    entries = np.append(history.liked, history.disliked)
    votes = np.abs(history.stars[entries] - 3) * (history.lately[entries] + 4 * history.just_now[entries])
    cosines = candidates.context.shared(Related).cosines
    liked = len(history.liked)
    against = weighted_sum(cosines[liked:], votes[liked:])
    return of_candidates(candidates, (against / (weighted_sum(cosines, votes) + _NO_VOTE)) ** 2)


SIGNAL = Signal("disliked", _values, starting_weight=-4, is_learned=False)
