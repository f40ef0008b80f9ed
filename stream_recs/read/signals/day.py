"""Users who liked it in the last day or so."""

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, recent_users


@for_everyone
def _values(candidates: Candidates) -> Scores:
    users: Floats = candidates.shared(recent_users)[Trend.DAY]
    return np.log1p(10 * users)


SIGNAL = Signal(
    "day", _values, words="trending", starting_weight={"visit": 0.08, "back": 0.71, "short": -0.2, "niche": -0.36}
)
