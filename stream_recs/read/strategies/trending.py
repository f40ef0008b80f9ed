"""Trending: what users have taken to lately, by the stream's own clock.

    score(j) = users(2 hours) + users(1 day) / 12 + users(14 days) / 168

where users(h) counts those who like j, each fading with the half-life h since their last touch. The longer terms give
a quiet site a list too.

>>> _ = recs.ingest({"user": "Dan", "item": "Phoenix", "type": "play"})
>>> recs.recommend(strategy="trending")[0].item
'Phoenix'
"""

import numpy as np

from stream_recs.arrays import ItemNumbers, Scores
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.statistics import heat_of


def _warm_items(context: Context) -> ItemNumbers:
    return np.flatnonzero(context.view.derived(heat_of) > 0)


def _heat(candidates: Candidates) -> Scores:
    return candidates.view.derived(heat_of).take(candidates.items)


STRATEGY = Strategy([Signal("heat", _heat, words="trending")], _warm_items, needs_user=False, scores_are_odds=True)
