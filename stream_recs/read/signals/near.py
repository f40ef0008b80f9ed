"""How often others met the item within a few steps of the latest liked items."""

import numpy as np

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    steps = np.sqrt((related.after + related.before) / related.roots)
    return Terms(steps, np.sqrt(related.recency / related.liked_roots))


SIGNAL = personal_signal("near", _terms, starting_weight=1.1)
