"""How often it came after the ten latest liked items."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.after[:10], related.step_weights[:10])


SIGNAL = personal_signal("next", _terms, starting_weight=0.5)
