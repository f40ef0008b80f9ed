"""Long-term taste. It goes by the whole profile and its ratings' strength, less what cheaper signals guessed of it."""

import numpy as np

from stream_recs.arrays import Floats, Hundredths, Indexes, ItemNumbers, Scores
from stream_recs.arrays.kernels import kernel
from stream_recs.model.ratings import NEUTRAL, SCALE
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, leads
from stream_recs.read.history import History
from stream_recs.read.related import shared_out
from stream_recs.read.signals import fans, together
from stream_recs.read.taste import FEWEST_RATERS, least_raters, neighbourhoods, predicted
from stream_recs.read.totals import totals_of
from stream_recs.store.views.lagging import nearly_fresh

_FLOOR = 0.03


def _strengths(context: Context) -> Floats:
    """By item number, how much the user likes it. Their liked items average 1."""
    ratings = context.ratings
    return _of_items(ratings.item, ratings.rating, context.shared(History).lately, len(context.view.items))


@kernel("int64[:] int64[:] float64[:] int64")
def _of_items(item: ItemNumbers, rating: Hundredths, lately: Floats, width: int) -> Floats:
    is_liked = rating >= NEUTRAL
    strength = is_liked * (rating / SCALE - 1) * np.sqrt(lately)
    strengths = np.zeros(width, np.float32)
    strengths[item] = strength * (is_liked.sum() / max(float(strength.sum()), 1e-30))
    return strengths


def _tastes(candidates: Candidates) -> Scores:
    tastes: Scores = np.arcsinh(
        predicted(candidates.view, candidates.items, candidates.context.shared(_strengths)) / _FLOOR
    )
    return tastes


def _values(candidates: Candidates) -> Scores:
    view = candidates.view
    guessed = 0.6 * together.SIGNAL.values(candidates) + 0.2 * fans.SIGNAL.values(candidates)
    values = _tastes(candidates) - guessed
    least = nearly_fresh(view, least_raters)
    if least == FEWEST_RATERS:
        return values
    raters = totals_of(view).raters[candidates.items]
    is_beyond_reach = (raters >= FEWEST_RATERS) & (raters < least)
    return np.where(is_beyond_reach, 0, values)


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    context = candidates.context
    near = neighbourhoods(context.view, candidates.items[indexes])
    terms = (context.shared(_strengths).take(near.items) * near.weights).clip(0)
    rows, columns = np.nonzero(terms)
    amounts = np.zeros((len(indexes), len(context.ratings)))
    amounts[rows, context.ratings.item.searchsorted(near.items[rows, columns])] = terms[rows, columns]
    return shared_out(np.arange(len(context.ratings)), amounts, leads(_tastes(candidates))[indexes])


SIGNAL = Signal(
    "taste", _values, parts=_parts, starting_weight={"visit": 0.5, "back": 0.7, "undated": 2.5}, is_costly=True
)
