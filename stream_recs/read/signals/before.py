"""How often it came before the ten latest liked items."""

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.before[:10], related.step_weights[:10])


SIGNAL = personal_signal("before", _terms, starting_weight=0.4)
