"""How often others met it within a few steps of the items that the user has liked lately."""

import numpy as np

from stream_recs.read.related import Related, Terms, personal_signal


def _terms(related: Related) -> Terms:
    return Terms(np.sqrt(related.nearness), related.recency)


SIGNAL = personal_signal("near", _terms, starting_weight={"visit": 1.16, "back": 0.67, "short": 1.53, "niche": 0.39})
