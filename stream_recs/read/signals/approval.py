"""How many of those who met it liked it, against what is usual."""

from stream_recs.arrays import Scores
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import approval_of, for_everyone


@for_everyone
def _values(candidates: Candidates) -> Scores:
    return approval_of(candidates.view, candidates.items)


SIGNAL = Signal("approval", _values, words="well liked", starting_weight={"visit": 0.5, "back": 0.54, "undated": 0.5})
