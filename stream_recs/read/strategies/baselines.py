"""Predictions that ignore taste, to measure the others against.

    item-mean(j) = the mean of j's ratings
    bias-from-mean(j) = mean(u) + the mean, over j's other raters v, of (v[j] - mean(v))

>>> recs.predict("Ben", "Phoenix", strategy="item-mean").rating
4.0
>>> round(recs.predict("Ben", "Phoenix", strategy="bias-from-mean").rating, 2)
3.79
"""

import numpy as np

from stream_recs.api.queries import NeighbourOptions
from stream_recs.model.ratings import SCALE
from stream_recs.read.context import Context
from stream_recs.read.other_users import raters_of, sampled
from stream_recs.read.strategies.user_user import from_raters
from stream_recs.read.totals import totals_of


def item_mean(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    totals = totals_of(context.view)
    raters = int(totals.raters[item])
    if not raters:
        return None
    return int(totals.rating_sums[item]) / (raters * SCALE), raters


def bias_from_mean(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    users = sampled(raters_of(context.view, item))
    users = users[users != context.user_number]
    return from_raters(context, item, users, np.ones(len(users)))
