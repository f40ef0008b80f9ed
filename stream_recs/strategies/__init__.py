"""The ways to rank and to predict, by name. `base.py` holds their contract."""

from stream_recs.strategies import again, auto, popular, slope_one, trending
from stream_recs.strategies.base import Predictor, Ranker

RANKERS: dict[str, Ranker] = {
    "auto": auto.rank,
    "slope-one": slope_one.rank,
    "popular": popular.rank,
    "trending": trending.rank,
    "again": again.rank,
}
PREDICTORS: dict[str, Predictor] = {"slope-one": slope_one.predict}
IMPERSONAL = {"auto", "popular", "trending"}  # these also answer with no user
REPEATING = {"again"}  # these list what the user has seen
