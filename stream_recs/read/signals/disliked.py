"""How far the user's recent skips and dislikes outvote their likes, among the items that share its users."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.arrays.kernels import kernel
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.history import History
from stream_recs.read.related import Related, Sum, of_candidates

_NO_VOTE = np.float32(0.3)  # votes that are far smaller than this say nothing


def _values(candidates: Candidates) -> Scores:
    context = candidates.context
    if not context.shared(History).has_dislikes:
        return np.zeros(len(candidates.items), np.float32)
    sums = context.shared(Related).sums
    return of_candidates(candidates, _outvoting(sums[Sum.AGAINST], sums[Sum.IN_FAVOUR]))


@kernel("float32[:] float32[:]")
def _outvoting(against: Scores, in_favour: Scores) -> Scores:
    outvoting: Scores = np.square(against / (against + in_favour + _NO_VOTE))
    return outvoting


SIGNAL = Signal("disliked", _values, starting_weight=-4, is_learned=False)
