"""Users who liked it in the last two weeks or so."""

from stream_recs.model.tables.trends import Trend
from stream_recs.read.statistics import trend_signal

SIGNAL = trend_signal("weeks", Trend.WEEKS, words="popular", starting_weight=0.2)
