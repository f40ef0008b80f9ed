"""Users who met it in the last day or so, whether or not they liked it."""

from stream_recs.model.tables.trends import Trend
from stream_recs.read.statistics import trend_signal

SIGNAL = trend_signal("shown", Trend.SHOWN, words="trending", starting_weight=0)
