"""Users shared with the recent liked items, all of which count alike."""

import numpy as np

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(related.cosines[: len(related.liked)], np.ones(len(related.liked)))


SIGNAL = personal_signal("taste", _terms, starting_weight=0.2)
