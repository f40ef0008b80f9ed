"""Users who liked it in the last two hours or so."""

from stream_recs.model.tables.trends import Trend
from stream_recs.read.statistics import trend_signal

SIGNAL = trend_signal("hours", Trend.HOURS, words="trending", starting_weight=0.1)
