"""A user's affinity to the known items, from which the content model estimates their affinity to any other."""

import numpy as np

from stream_recs.arrays import ItemNumbers, Scores

NEUTRAL = 3
TASTE_WEIGHT = 1.0


def rated_affinities(item_count: int, items: ItemNumbers, ratings: Scores) -> Scores:
    """By item number, what the user's own ratings say: 0.75 for 3 stars to 1.25 for 5, and down to -1 for 1 star.

    A neutral rating counts as a liking, since the user chose the item.
    """
    affinities = np.zeros(item_count, np.float32)
    affinities[items] = np.where(ratings >= NEUTRAL, 1 + (ratings - 4) / 4, (ratings - NEUTRAL) / 2)
    return affinities


def with_taste(rated: Scores, items: ItemNumbers, taste: Scores, weight: float = TASTE_WEIGHT) -> Scores:
    """The `rated` affinities plus the behavioural `taste` scores of some distinct items.

    Taste may have any scale, with 0 for no evidence: the best item that the user has not rated gets `weight`.
    A disliked item gets none.
    """
    own = rated[items]
    best = (taste * (own == 0)).max(initial=0)
    affinities = rated.copy()
    if best > 0:
        affinities[items] = own + weight * (own >= 0) * (taste / best).clip(-1, 1)
    return affinities
