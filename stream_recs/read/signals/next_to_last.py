"""How often it came after the last liked item."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.after[:1], related.step_weights[:1])


SIGNAL = personal_signal("next_to_last", _terms, starting_weight=0.3)
