"""The ways to rank and to predict, by name. The examples in their docstrings use the store of `docs/strategies.md`."""

from collections.abc import Callable

from stream_recs.api.queries import NeighbourOptions
from stream_recs.read.context import Context
from stream_recs.read.definitions import Strategy
from stream_recs.read.strategies import (
    again,
    auto,
    baselines,
    item_item,
    popular,
    similar,
    slope_one,
    trending,
    user_user,
)

# Gives a rating and its support for an item number, or None where it has no evidence.
Predictor = Callable[[Context, int, NeighbourOptions], tuple[float, int] | None]

STRATEGIES: dict[str, Strategy] = {
    "auto": auto.STRATEGY,
    "slope-one": slope_one.STRATEGY,
    "item-item": item_item.STRATEGY,
    "user-user": user_user.STRATEGY,
    "popular": popular.STRATEGY,
    "trending": trending.STRATEGY,
    "again": again.STRATEGY,
}
SIMILARITIES: dict[str, Strategy] = {
    "auto": similar.AUTO,
    "content": similar.CONTENT,
    "adjusted-cosine": similar.ADJUSTED_COSINE,
    "also-viewed": similar.ALSO_VIEWED,
    "also-bought": similar.ALSO_BOUGHT,
}
PREDICTORS: dict[str, Predictor] = {
    "slope-one": slope_one.predict,
    "item-item": item_item.predict,
    "user-user": user_user.predict,
    "item-mean": baselines.item_mean,
    "bias-from-mean": baselines.bias_from_mean,
}
