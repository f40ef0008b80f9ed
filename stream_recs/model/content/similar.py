"""Mixes likeness by content into likeness by behaviour, where few users support the latter."""

import numpy as np

from stream_recs.arrays import Counts, Scores
from stream_recs.model.content.new_items import content_weight

_SUPPORT_SHRINKAGE = 5


def mixed_likeness(by_behaviour: Scores, support: Counts, by_content: Scores, users: int) -> Scores:
    """An item's likeness to others, with 0 where nothing relates them.

    `by_behaviour` has any scale, with 0 or NaN for no evidence. `support` is how many users have both items, and
    `users` how many have this one. Shrinking by support keeps one buyer's coincidences below real likeness.
    """
    behaviour = np.nan_to_num(by_behaviour).clip(0)
    best = behaviour.max(initial=0)
    if best > 0:
        behaviour = behaviour / best * support / (support + _SUPPORT_SHRINKAGE)
    return np.asarray(behaviour + content_weight(np.array([users])) * by_content, np.float32)
