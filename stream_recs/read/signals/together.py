"""Users shared with the latest liked items, as a squared cosine of Slope One's counts."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.cosines[: len(related.liked)], related.recency)


SIGNAL = personal_signal("together", _terms, starting_weight=1.0)
