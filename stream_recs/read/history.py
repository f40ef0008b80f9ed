"""The user's history as `auto` sees it: how lately each item was touched, and what the occasion is."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from stream_recs.api.times import DAY, HOUR
from stream_recs.arrays import Counts, Floats, Hundredths, Indexes, Integers, ItemNumbers, Mask, Times
from stream_recs.arrays.grouping import highest
from stream_recs.arrays.kernels import helper, kernel
from stream_recs.model.facts import OCCASION
from stream_recs.model.ratings import NEUTRAL, SCALE, UNRATED
from stream_recs.read.context import Context
from stream_recs.read.statistics import clock_of, lots_of
from stream_recs.read.totals import totals_of

_LATEST_LIKES = 20
_OTHER_LIKES = 10  # which stand for the rest of the profile
_RECENT_DISLIKES = 10
_VISIT = 2 * HOUR  # only what is this recent has an order
_UNDATED_AGE = 365 * DAY


class Weighting(IntEnum):
    """What each of the user's chosen entries counts for. The first three are of the liked ones."""

    RECENCY = 0  # fades over weeks
    IMMEDIACY = 1  # falls with each step back in this visit
    IN_FAVOUR = 2  # how strongly and how lately
    AGAINST = 3  # the same, of the disliked
    PASSED = 4  # falls with each step back


_WEIGHTINGS = len(Weighting)


class UserFeatures(NamedTuple):
    """A signal's weight is a linear function of these. The first three are the occasions, and add up to 1."""

    visit: float = 0  # in the middle of one
    back: float = 0  # after an absence
    undated: float = 0  # with a history that has no times
    short: float = 0  # has few items
    niche: float = 0  # likes items that few others have


class History:
    """A few of the entries in the user's ratings, whose rows are read: the latest and the best."""

    def __init__(self, context: Context) -> None:
        ratings = context.ratings
        view = context.view
        columns = (ratings.item, ratings.rating, ratings.time, ratings.undated, ratings.turn)
        self.liked: Indexes  # the latest first
        self.items: ItemNumbers  # those of the liked entries, and then of the disliked
        self.weights: Floats  # a row for each `Weighting`, and a column for each of `items`
        self.features: Floats  # the `UserFeatures`
        self.lately: Floats  # for every entry, a factor that fades over weeks
        self.liked, self.items, self.weights, self.features, self.lately = _history(
            *columns, lots_of(view), totals_of(view).raters, view.derived(clock_of)
        )

    @property
    def has_dislikes(self) -> bool:
        return len(self.items) > len(self.liked)


def features_of(context: Context) -> Floats:
    return context.shared(History).features


@kernel("int64[:] int64[:] int64[:] bool_[:] int64[:] float64[:] ~int32[:] int64")
def _history(
    item: ItemNumbers,
    rating: Hundredths,
    time: Times,
    undated: Mask,
    turn: Integers,
    lots: Floats,
    raters: Counts,
    clock: int,
) -> tuple[Indexes, ItemNumbers, Floats, Floats, Floats]:
    dated_time = time * ~undated
    now = max(clock, dated_time.max()) if len(time) else clock
    age = (now - time) * ~undated + _UNDATED_AGE * undated
    lately = 1 / np.sqrt(1 + age / DAY)
    own_lots = lots[item]
    order = _order(age, dated_time, turn, own_lots)
    merits = ((rating - 2 * SCALE) * lately * (1 + own_lots / 2) * 2.0**48).astype(np.int64)
    entries, likes = _chosen(rating, undated, order, merits)

    items = item[entries]
    stars = rating[entries] / SCALE
    just_now = np.exp2(age[entries] / -OCCASION)
    weights = _weights(likes, stars, lately[entries], just_now, age[entries])
    for index in range(likes, len(entries)):
        weights[Weighting.PASSED.value, index] = 1 / (order >= order[entries[index]]).sum()
    features = _features(stars[:likes], just_now[:likes], raters[items[:likes]], undated)
    return entries[:likes], items, weights, features, lately


@helper
def _order(age: Times, dated_time: Times, turn: Integers, lots: Floats) -> Integers:
    """Higher for a later entry. Earlier visits go by the half hour, and the items within one by lot."""
    within_visit = (1 << 62) + ((_VISIT - age) << 28) + (turn & ((1 << 28) - 1))
    earlier = ((dated_time // OCCASION) << 32) + (lots * 2.0**32).astype(np.int64)
    order: Integers = within_visit * (age < _VISIT) + earlier * (age >= _VISIT)
    return order


@helper
def _chosen(rating: Hundredths, undated: Mask, order: Integers, merits: Integers) -> tuple[Indexes, int]:
    """The latest likes, the best of the others and the latest dislikes, each by order; and how many are likes."""
    is_liked = rating >= NEUTRAL
    latest = highest(is_liked & ~undated, order, _LATEST_LIKES)
    is_liked[latest] = False
    others = highest(is_liked, merits, _LATEST_LIKES + _OTHER_LIKES - len(latest))
    others = others[highest(others >= 0, order[others], len(others))]
    disliked = highest((rating < NEUTRAL) & (rating != UNRATED), order, _RECENT_DISLIKES)
    return np.concatenate((latest, others, disliked)), len(latest) + len(others)


@helper
def _weights(likes: int, stars: Floats, lately: Floats, just_now: Floats, age: Times) -> Floats:
    weights = np.zeros((_WEIGHTINGS, len(stars)))
    in_visit = (age[:likes] < _VISIT).sum()
    votes = np.abs(stars - 3) * (lately + 4 * just_now)
    weights[Weighting.RECENCY.value, :likes] = lately[:likes] * np.minimum(stars[:likes] - 2.6, 0.8)
    weights[Weighting.IMMEDIACY.value, :in_visit] = 1 / np.arange(1, in_visit + 1) ** 2
    if likes < len(stars):
        weights[Weighting.IN_FAVOUR.value, :likes] = votes[:likes]
        weights[Weighting.AGAINST.value, likes:] = votes[likes:]
    return weights


@helper
def _features(stars: Floats, just_now: Floats, raters: Counts, are_undated: Mask) -> Floats:
    """`are_undated` is of all entries, and the other columns of the chosen likes."""
    items = max(len(are_undated), 1)
    interest = ((stars - 3) * just_now).sum()  # a glance adds 0.13, a purchase 1.33
    visit = interest / (interest + 1)
    undated = are_undated.sum() / items * (1 - visit)
    dated = 1 - undated
    rarity = math.exp(-np.log(np.maximum(raters, 1.0)).sum() / max(2 * len(stars), 1))
    features = UserFeatures(
        visit=visit, back=dated - visit, undated=undated, short=dated / math.sqrt(items), niche=dated * rarity
    )
    return np.array(features)
