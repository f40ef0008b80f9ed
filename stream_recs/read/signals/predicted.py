"""Slope One's prediction from the recent items, less the user's mean, and shrunk for a small support."""

from stream_recs.arrays import Scores
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.ratings import SCALE
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.related import Related, of_candidates

_SHRINKAGE = 5


def _values(candidates: Candidates) -> Scores:
    related = candidates.context.shared(Related)
    above_mean = related.ratings - related.ratings.sum() / max(len(related.ratings), 1)
    total = weighted_sum(related.counts, above_mean) - related.sums.sum(axis=0)
    return of_candidates(candidates, total / (SCALE * (related.counts.sum(axis=0) + _SHRINKAGE)))


SIGNAL = Signal("predicted", _values, words="rated highly by people like you", starting_weight=0.4)
