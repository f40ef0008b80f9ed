"""Auto: what goes with the user's recent items, by the count table, then what is popular, then the rest."""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.ratings import NEUTRAL
from stream_recs.model.sparse import unpack
from stream_recs.model.tables import Table, Total
from stream_recs.queries import RecommendQuery
from stream_recs.strategies.base import Context

_RECENT = 30
_POPULARITY = 1e-3


def rank(context: Context, query: RecommendQuery) -> Array:
    ratings = context.ratings
    recent = np.lexsort((-ratings.turn, -ratings.time))
    recent = recent[ratings.in_window[recent]][:_RECENT]
    weight = np.where(ratings.rating[recent] >= NEUTRAL, 1, -0.25) / np.arange(1, len(recent) + 1)

    raters, _ = context.totals(Total.RATED)
    seen, fans = context.totals(Total.SEEN)
    rows = context.view.rows(Table.PAIRS, ratings.item[recent])
    count, _ = unpack(rows.cells)
    scale = np.repeat(weight / raters[ratings.item[recent]], rows.lengths)
    affinity = np.bincount(rows.columns, scale * count * count / raters[rows.columns], len(seen))
    return np.where(seen > 0, affinity + _POPULARITY * fans / fans.max(initial=1), np.nan)
