"""Predicts one rating, and falls back on a mean where the strategy has no evidence."""

from stream_recs.api.queries import PredictQuery
from stream_recs.api.replies import Prediction
from stream_recs.model.ratings import SCALE, UNRATED
from stream_recs.read.context import Context
from stream_recs.read.strategies import Predictor
from stream_recs.read.totals import totals_of


def predict(context: Context, predictor: Predictor, query: PredictQuery) -> Prediction:
    item = context.view.items.numbers.get(query.item)
    found = None if item is None else predictor(context, item, query)
    if found:
        return _clamped(*found, query.strategy)
    own = context.ratings.rating[context.ratings.rating != UNRATED]
    totals = totals_of(context.view)
    means = {
        "user-mean": (own.sum(), len(own)),
        "item-mean": (0, 0) if item is None else (totals.rating_sums[item], totals.raters[item]),
        "overall-mean": (totals.rating_sums.sum(), totals.raters.sum()),
    }
    for name, (total, count) in means.items():
        if count:
            return _clamped(int(total) / (int(count) * SCALE), 0, name)
    return Prediction(None, None, 0, None)


def _clamped(raw: float, support: int, strategy: str) -> Prediction:
    return Prediction(min(max(raw, 1.0), 5.0), raw, support, strategy)
