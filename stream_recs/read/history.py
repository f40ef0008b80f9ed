"""The user's history as `auto` sees it: how lately each item was touched, and what the occasion is."""

import math
from typing import NamedTuple

import numpy as np

from stream_recs.api.times import DAY, HOUR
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
        dated_time = np.where(ratings.undated, 0, ratings.time)
        now = max(context.view.derived(clock_of), int(dated_time.max(initial=0)))
        age = np.where(ratings.undated, _UNDATED_AGE, now - ratings.time)
        self.stars = ratings.rating / SCALE
        self.is_liked = ratings.rating >= NEUTRAL
        self.is_in_visit = age < _VISIT
        self.lately = 1 / np.sqrt(1 + age / DAY)  # fades over weeks
        self.just_now = np.exp2(age / -OCCASION)  # halves with each half hour

        # The latest first. Earlier visits go by the half hour, and the items within one by lot.
        when = np.where(self.is_in_visit, dated_time, dated_time - dated_time % OCCASION)
        lots = lots_of(context.view).take(ratings.item)
        within = np.where(self.is_in_visit, ratings.turn, lots)
        order = np.lexsort((within, when))[::-1]
        self.rank = np.argsort(order) + 1  # 1 for the latest
        is_disliked = ~self.is_liked & (ratings.rating != UNRATED)
        liked = order[self.is_liked[order]]
        latest = min(int(np.count_nonzero(~ratings.undated[liked])), _LATEST_LIKES)
        others = liked[latest:]
        merits = (self.stars[others] - 2) * self.lately[others] * (1 + lots[others] / 2)
        chosen = np.sort(np.argsort(-merits)[: _LATEST_LIKES + _OTHER_LIKES - latest])
        self.liked = np.append(liked[:latest], others[chosen])
        self.disliked = order[is_disliked[order]][:_RECENT_DISLIKES]


class UserFeatures(NamedTuple):
    """A signal's weight is a linear function of these. The first three are the occasions, and add up to 1."""

    visit: float = 0  # in the middle of one
    back: float = 0  # after an absence
    undated: float = 0  # with a history that has no times
    short: float = 0  # has few items
    niche: float = 0  # likes items that few others have


def features_of(context: Context) -> UserFeatures:
    history = context.shared(History)
    ratings = context.ratings
    liked = history.liked
    interest = float((history.stars[liked] - 3) @ history.just_now[liked])  # a glance adds 0.13, a purchase 1.33
    visit = interest / (interest + 1)
    undated = np.count_nonzero(ratings.undated) / max(len(ratings), 1) * (1 - visit)
    dated = 1 - undated
    raters = totals_of(context.view).raters.take(ratings.item[liked]).clip(1)
    return UserFeatures(
        visit=visit,
        back=dated - visit,
        undated=undated,
        short=dated / math.sqrt(max(len(ratings), 1)),
        niche=dated * math.exp(-float(np.log(raters).sum()) / max(2 * len(liked), 1)),
    )
