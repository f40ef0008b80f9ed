"""Predictions that ignore taste, to measure the others against."""

import numpy as np

from stream_recs.api.queries import NeighbourOptions
from stream_recs.model.ratings import SCALE
from stream_recs.model.tables.totals import Total
from stream_recs.read.other_users import raters_of, sampled
from stream_recs.read.strategies.base import Context, totals
from stream_recs.read.strategies.user_user import from_raters


def item_mean(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    raters, total = (int(half[item]) for half in totals(context.view, Total.RATED))
    return (total / (raters * SCALE), raters) if raters else None


def bias_from_mean(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    """The user-user formula over all of the item's other raters, with every weight 1."""
    users = sampled(raters_of(context.view, item))
    users = users[users != context.user_number]
    return from_raters(context, item, users, np.ones(len(users)))
