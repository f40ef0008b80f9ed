"""The ways to rank and to predict, by name. `base.py` holds their contract."""

from stream_recs.read.strategies import again, auto, baselines, item_item, popular, slope_one, trending, user_user
from stream_recs.read.strategies.base import Predictor, Ranker

RANKERS: dict[str, Ranker] = {
    "auto": auto.rank,
    "slope-one": slope_one.rank,
    "item-item": item_item.rank,
    "user-user": user_user.rank,
    "popular": popular.rank,
    "trending": trending.rank,
    "again": again.rank,
}
PREDICTORS: dict[str, Predictor] = {
    "slope-one": slope_one.predict,
    "item-item": item_item.predict,
    "user-user": user_user.predict,
    "item-mean": baselines.item_mean,
    "bias-from-mean": baselines.bias_from_mean,
}
IMPERSONAL = {"auto", "popular", "trending"}  # these also answer with no user
REPEATING = {"again"}  # these list what the user has seen
