"""Users shared with the items that the user has liked lately, from Slope One's counts."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.cosines[: len(related.recency)], related.recency)


SIGNAL = personal_signal(
    "together", _terms, starting_weight={"visit": 0.18, "back": 1.32, "undated": 1.5, "short": -0.28, "niche": 0.56}
)
