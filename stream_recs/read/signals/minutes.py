"""Users who liked it in the last ten minutes or so."""

from stream_recs.model.tables.trends import Trend
from stream_recs.read.statistics import trend_signal

SIGNAL = trend_signal("minutes", Trend.MINUTES, words="trending", starting_weight=0.2)
