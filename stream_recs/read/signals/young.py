"""How new it is. By the stream's clock, it is 1 at first, and a half after six hours."""

import numpy as np

from stream_recs.api.times import HOUR
from stream_recs.arrays import Scores
from stream_recs.model.first_times import NEVER
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import clock_of, for_everyone, recent_births


@for_everyone
def _values(candidates: Candidates) -> Scores:
    births = recent_births(candidates)
    age = np.maximum(candidates.view.derived(clock_of) - births, 0).astype(np.float32)
    return np.where(births == NEVER, 0, 1 / (1 + age / (6 * HOUR)))


SIGNAL = Signal(
    "young", _values, words="new", starting_weight={"visit": 0.6, "back": 2.2, "short": 0.24, "niche": -0.91}
)
