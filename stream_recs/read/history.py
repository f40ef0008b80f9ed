"""The user's history as `auto` sees it: how lately each item was touched, and what the occasion is."""

import math
from typing import NamedTuple

import numpy as np

from stream_recs.api.times import DAY, HOUR
from stream_recs.arrays import Counts, Floats, Hundredths, Indexes, Integers, Mask, Times
from stream_recs.arrays.grouping import highest
from stream_recs.arrays.kernels import kernel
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


class History:
    """Columns by entry of the user's ratings, and a few entries whose rows are read: the latest and the best."""

    def __init__(self, context: Context) -> None:
        ratings = context.ratings
        view = context.view
        lots = lots_of(view).take(ratings.item)
        age, self.stars, self.lately, order, merits, is_disliked = _described(
            ratings.rating, ratings.time, ratings.undated, ratings.turn, lots, view.derived(clock_of)
        )
        is_liked = ratings.rating >= NEUTRAL
        latest = highest(is_liked & ~ratings.undated, order, _LATEST_LIKES)
        is_liked[latest] = False
        others = highest(is_liked, merits, _LATEST_LIKES + _OTHER_LIKES - len(latest))
        disliked = highest(is_disliked, order, _RECENT_DISLIKES)
        self.entries = np.concatenate([latest, others.take((-order.take(others)).argsort()), disliked])
        self.dislike_ranks = _ranks(disliked, order)
        likes = len(latest) + len(others)
        self.liked = self.entries[:likes]  # the latest first
        self.disliked = self.entries[likes:]
        # For each of `entries`, a factor that halves with each half hour. For the liked, what they count for.
        self.just_now, self.recency, self.immediacy = _weights(self.entries, likes, age, self.stars, self.lately)


@kernel("int64[:] int64[:] bool_[:] int64[:] float64[:] int64")
def _described(
    rating: Hundredths, time: Times, undated: Mask, turn: Integers, lots: Floats, clock: int
) -> tuple[Times, Floats, Floats, Integers, Integers, Mask]:
    """Each entry's age, stars and a factor that fades over weeks; its order and merit; and whether it is disliked.

    The order is higher for a later one. Earlier visits go by the half hour, and the items within one by lot.
    """
    dated_time = time * ~undated
    now = max(clock, dated_time.max()) if len(time) else clock
    age = (now - time) * ~undated + _UNDATED_AGE * undated
    lately = 1 / np.sqrt(1 + age / DAY)
    within_visit = (1 << 62) + ((_VISIT - age) << 28) + (turn & ((1 << 28) - 1))
    earlier = ((dated_time // OCCASION) << 32) + (lots * 2.0**32).astype(np.int64)
    order = within_visit * (age < _VISIT) + earlier * (age >= _VISIT)
    merits = ((rating - 2 * SCALE) * lately * (1 + lots / 2) * 2.0**48).astype(np.int64)
    return age, rating / SCALE, lately, order, merits, (rating < NEUTRAL) & (rating != UNRATED)


@kernel("int64[:] int64[:]")
def _ranks(entries: Indexes, order: Integers) -> Floats:
    """1 for the latest of all entries."""
    return np.array([float((order >= order[entry]).sum()) for entry in entries])


@kernel("int64[:] int64 int64[:] float64[:] float64[:]")
def _weights(entries: Indexes, likes: int, age: Times, stars: Floats, lately: Floats) -> tuple[Floats, Floats, Floats]:
    liked = entries[:likes]
    over_weeks = lately[liked] * np.minimum(stars[liked] - 2.6, 0.8)
    within_visit = 1 / np.arange(1, np.count_nonzero(age[liked] < _VISIT) + 1) ** 2
    return np.exp2(age[entries] / -OCCASION), over_weeks, within_visit


class UserFeatures(NamedTuple):
    """A signal's weight is a linear function of these. The first three are the occasions, and add up to 1."""

    visit: float = 0  # in the middle of one
    back: float = 0  # after an absence
    undated: float = 0  # with a history that has no times
    short: float = 0  # has few items
    niche: float = 0  # likes items that few others have


def features_of(context: Context) -> Floats:
    """The `UserFeatures`, as an array."""
    history = context.shared(History)
    ratings = context.ratings
    raters = totals_of(context.view).raters[ratings.item.take(history.liked)]
    return _features(history.liked, history.stars, history.just_now, ratings.undated, raters)


@kernel("int64[:] float64[:] float64[:] bool_[:] int32[:]")
def _features(liked: Indexes, stars: Floats, just_now: Floats, are_undated: Mask, raters: Counts) -> Floats:
    items = max(len(stars), 1)
    interest = ((stars[liked] - 3) * just_now[: len(liked)]).sum()  # a glance adds 0.13, a purchase 1.33
    visit = interest / (interest + 1)
    undated = np.count_nonzero(are_undated) / items * (1 - visit)
    dated = 1 - undated
    rarity = math.exp(-np.log(np.maximum(raters, 1.0)).sum() / max(2 * len(liked), 1))
    features = UserFeatures(
        visit=visit, back=dated - visit, undated=undated, short=dated / math.sqrt(items), niche=dated * rarity
    )
    return np.array(features)
