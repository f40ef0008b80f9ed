"""Whether it has come out since the user's last event."""

import numpy as np

from stream_recs.arrays import Scores
from stream_recs.model.first_times import NEVER
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import recent_births


def _values(candidates: Candidates) -> Scores:
    births = recent_births(candidates)
    last_event = candidates.context.ratings.time.max(initial=0)
    is_missed: Scores = ((births > last_event) & (births != NEVER)).astype(np.float32)
    return is_missed


SIGNAL = Signal("missed", _values, words="new since your last visit", starting_weight={"back": 0.3, "short": 0})
