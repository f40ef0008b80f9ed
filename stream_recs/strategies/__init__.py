"""The ways to rank and to predict, by name. `base.py` holds their contract."""

from stream_recs.strategies import auto, popular, slope_one
from stream_recs.strategies.base import Predictor, Ranker

RANKERS: dict[str, Ranker] = {"auto": auto.rank, "slope-one": slope_one.rank, "popular": popular.rank}
PREDICTORS: dict[str, Predictor] = {"slope-one": slope_one.predict}
IMPERSONAL = {"auto", "popular"}  # these also answer with no user
