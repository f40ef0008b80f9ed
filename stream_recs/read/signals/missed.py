"""Whether it has come out since the user's last event."""

import numpy as np

from stream_recs.arrays import Scores, Times
from stream_recs.arrays.kernels import kernel
from stream_recs.model.first_times import NEVER
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import recent_births


def _values(candidates: Candidates) -> Scores:
    return _are_newer(recent_births(candidates), candidates.context.ratings.time)


@kernel("int64[:] int64[:]")
def _are_newer(births: Times, times: Times) -> Scores:
    last_event = times.max() if len(times) else 0
    are_newer: Scores = ((births > last_event) & (births != NEVER)).astype(np.float32)
    return are_newer


SIGNAL = Signal("missed", _values, words="new since your last visit", starting_weight={"back": 0.3, "short": 0})
