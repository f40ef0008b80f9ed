"""Users shared with what the user has lately skipped or disliked. It always pushes down, so it is not learned."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.ratings import NEUTRAL, SCALE
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.related import Related, of_candidates


def _values(candidates: Candidates) -> Scores:
    related = candidates.context.shared(Related)
    if not len(related.disliked):
        return np.zeros(len(candidates.items), np.float32)
    liked = len(related.liked)
    distaste = (NEUTRAL - related.ratings[liked:]) / SCALE / related.disliked_ranks
    pushes = weighted_sum(related.cosines[liked:], distaste)
    pulls = weighted_sum(related.cosines[:liked], related.recency)
    return of_candidates(candidates, pushes / max(pushes.max(), pulls.max(), 1e-20))


SIGNAL = Signal("disliked", _values, starting_weight=-0.7, is_learned=False)
