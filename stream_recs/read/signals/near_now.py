"""How often others met it within a few steps of the last few items of this visit."""

from stream_recs.read.related import Sum, personal_signal

SIGNAL = personal_signal("near_now", Sum.NEAR_NOW, starting_weight={"visit": 1.75})
