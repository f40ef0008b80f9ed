"""Users shared with the items that the user has liked lately. They are Slope One's counts."""

from stream_recs.read.related import Sum, personal_signal

SIGNAL = personal_signal(
    "together",
    Sum.TOGETHER,
    starting_weight={"visit": 0.18, "back": 1.32, "undated": 1.5, "short": -0.28, "niche": 0.56},
)
