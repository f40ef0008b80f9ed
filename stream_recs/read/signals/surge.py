"""Users who liked it in the last minutes, against those of the last weeks."""

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, recent_users


@for_everyone
def _values(candidates: Candidates) -> Scores:
    users = candidates.shared(recent_users)
    surge: Floats = users[Trend.MINUTES] ** 2 / (users[Trend.WEEKS] + 3) / 0.3
    return np.log1p(surge)


SIGNAL = Signal(
    "surge", _values, words="trending", starting_weight={"visit": 0.64, "back": 1.11, "short": 0.29, "niche": 0.62}
)
