"""Users who liked it in the last day, against all who ever did."""

import numpy as np

from stream_recs.arrays import Floats, Scores
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal
from stream_recs.read.statistics import for_everyone, recent_users
from stream_recs.read.totals import totals_of


@for_everyone
def _values(candidates: Candidates) -> Scores:
    fans = totals_of(candidates.view).fans[candidates.items].astype(np.float32)
    rise: Floats = candidates.shared(recent_users)[Trend.DAY] ** 2 / (fans + 3) / 0.3
    return np.log1p(rise)


SIGNAL = Signal(
    "rising", _values, words="trending", starting_weight={"visit": 0.45, "back": 0.39, "short": 0.25, "niche": -0.53}
)
