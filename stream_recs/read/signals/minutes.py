"""Users who liked it in the last ten minutes or so."""

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, recent_users


@for_everyone
def _values(candidates: Candidates) -> Scores:
    users: Floats = candidates.shared(recent_users)[Trend.MINUTES]
    return np.log1p(10 * users)


SIGNAL = Signal(
    "minutes", _values, words="trending", starting_weight={"visit": -0.17, "back": -0.16, "short": 0.13, "niche": 1.2}
)
