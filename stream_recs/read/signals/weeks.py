"""Users who liked it in the last two weeks or so."""

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, recent_users


@for_everyone
def _values(candidates: Candidates) -> Scores:
    users: Floats = candidates.shared(recent_users)[Trend.WEEKS]
    return np.log1p(10 * users)


SIGNAL = Signal(
    "weeks", _values, words="popular", starting_weight={"visit": 0.34, "back": 0.58, "short": 0.34, "niche": 0.11}
)
