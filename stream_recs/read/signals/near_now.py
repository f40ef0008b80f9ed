"""How often others met it within a few steps of the last few items of this visit."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.nearness[: len(related.immediacy)], related.immediacy)


SIGNAL = personal_signal("near_now", _terms, starting_weight={"visit": 1.75}, floor=0.02)
