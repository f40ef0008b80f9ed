"""Users shared with the last few items of this visit."""

from stream_recs.read.related import Sum, personal_signal

SIGNAL = personal_signal("together_now", Sum.TOGETHER_NOW, starting_weight={"visit": 1.27})
