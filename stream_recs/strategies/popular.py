"""Popular: the number of users who rate the item 3 or more. Each user counts once, however active."""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.tables import Total
from stream_recs.queries import RecommendQuery
from stream_recs.strategies.base import Context


def rank(context: Context, query: RecommendQuery) -> Array:
    _, fans = context.totals(Total.SEEN)
    return np.where(fans > 0, fans, np.nan)
