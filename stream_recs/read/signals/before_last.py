"""How often it came before the last liked item."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.before[:1], related.step_weights[:1])


SIGNAL = personal_signal("before_last", _terms, starting_weight=0.2)
