"""Long-term taste. It goes by the whole profile and its ratings' strength, less what cheaper signals guessed of it."""

import numpy as np

from stream_recs.arrays import Floats, Indexes, Scores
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
    history = context.shared(History)
    strengths = np.zeros(len(context.view.items), np.float32)
    strengths[context.ratings.item] = _of_entries(history.stars, history.lately)
    return strengths


@kernel("float64[:] float64[:]")
def _of_entries(stars: Floats, lately: Floats) -> Floats:
    is_liked = stars >= NEUTRAL / SCALE
    strength: Floats = is_liked * (stars - 1) * np.sqrt(lately)
    return strength * (np.count_nonzero(is_liked) / max(float(strength.sum()), 1e-30))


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
