"""How young it is, by the stream's clock: ln(1 + 30 days / (its age + an hour))."""

import numpy as np

from stream_recs.api.events.times import HOUR
from stream_recs.arrays import Scores
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import births_of, clock_of


def _values(candidates: Candidates) -> Scores:
    view = candidates.view
    births = view.nearly_fresh(births_of).take(candidates.items, mode="clip")
    hours = np.maximum(view.derived(clock_of) - births, 0) / HOUR
    return np.log1p(30 * 24 / (hours + 1), dtype=np.float32)


SIGNAL = Signal("new", _values, words="new", starting_weight=0)
