"""How often others met it within a few steps of the items that the user has liked lately."""

from stream_recs.read.related import Sum, personal_signal

SIGNAL = personal_signal("near", Sum.NEAR, starting_weight={"visit": 1.16, "back": 0.67, "short": 1.53, "niche": 0.39})
