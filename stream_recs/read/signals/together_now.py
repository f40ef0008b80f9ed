"""Users shared with the last few items of this visit."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.cosines[: len(related.immediacy)], related.immediacy)


SIGNAL = personal_signal("together_now", _terms, starting_weight={"visit": 1.27}, floor=0.02)
