"""Lowers what this user keeps passing over, and moves each item by how everyone takes to it when it is shown."""

from dataclasses import replace

import numpy as np

from stream_recs.api.times import DAY
from stream_recs.arrays import Cells, Floats, ItemNumbers
from stream_recs.arrays.grouping import among, run_heads
from stream_recs.model.facts import OCCASION
from stream_recs.model.tables import Table
from stream_recs.model.tables.attention import ITEMS_ROW
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.trails import FULL_ATTENTION
from stream_recs.read.context import Context
from stream_recs.read.ranking import Note, Ranking
from stream_recs.read.statistics import clock_of
from stream_recs.store.views.lagging import nearly_fresh
from stream_recs.store.views.view import View

_HALF_LIFE = 7 * DAY
_FREE_OCCASIONS = 1  # an item that was shown no more often does not sink
_FATIGUE_POWER = 1.3
_LEAST_RATE = 0.03  # of the users who see an item in the first place, at least this share is expected to take to it
_PRIOR_TAKERS = 3  # an item moves little until about this many were expected
_NOISE = 0.1  # a smaller difference moves nothing
_APPEAL_WEIGHT = 1.5
_NOTED = 0.5  # a smaller change is not named in an explanation


def learn_from_impressions(context: Context, ranking: Ranking) -> Ranking:
    if not (context.view.state.impressions and context.strategy.heeds_impressions and context.query.fatigue):
        return ranking
    appeal = _appeal(context.view, ranking.items)
    fatigue = _fatigue(context, ranking.items)
    notes = ranking.notes
    if context.query.explain or "about" in context.query.origin.given:
        notes += (
            (Note("lowered, since it was shown before"), ranking.items[fatigue > _NOTED]),
            (Note("lowered, since others pass it over"), ranking.items[appeal < -_NOTED]),
            (Note("raised, since others take to it"), ranking.items[appeal > _NOTED]),
        )
    return replace(ranking, scores=ranking.scores + appeal - fatigue, notes=notes)


def attention_of(view: View, items: ItemNumbers) -> tuple[Floats, Floats]:
    """How many users were shown each item, counted as if in the first place; and how many of them took to it."""
    attention, takers = unpack(view.derived(_row).take(items))
    return attention / FULL_ATTENTION, takers.astype(float)


def _row(view: View) -> Cells:
    return view.dense(Table.ATTENTION, [ITEMS_ROW])[0]


def _appeal(view: View, items: ItemNumbers) -> Floats:
    """The logarithm of each item's takers, over those that an ordinary item in the same places has."""
    attention, takers = attention_of(view, items)
    expected = attention * nearly_fresh(view, _usual_rate)
    ratio = np.log((takers + _PRIOR_TAKERS) / (expected + _PRIOR_TAKERS))
    appeal: Floats = _APPEAL_WEIGHT * (ratio - ratio.clip(-_NOISE, _NOISE))
    return appeal


def _usual_rate(view: View) -> float:
    attention, takers = (int(half.sum()) for half in unpack(view.derived(_row)))
    return max(takers * FULL_ATTENTION / max(attention, 1), _LEAST_RATE)


def _fatigue(context: Context, items: ItemNumbers) -> Floats:
    """It grows with the occasions on which the item was shown since the user last touched it, which fade."""
    showings = context.showings
    if not len(showings):
        return np.zeros(len(items))
    shown = showings["item"].astype(np.intp)
    occasion = showings["occasion"]
    now = max(context.view.derived(clock_of) // OCCASION, int(occasion.max()))
    weights = np.exp2((occasion - now) * (OCCASION / _HALF_LIFE))
    ratings = context.ratings
    touched = np.flatnonzero(among(shown, ratings.item))
    weights[touched] *= occasion[touched] > ratings.time.take(ratings.item.searchsorted(shown[touched])) // OCCASION

    heads = np.flatnonzero(run_heads(shown))
    fatigue = (np.add.reduceat(weights, heads) - _FREE_OCCASIONS).clip(0) ** _FATIGUE_POWER
    distinct = shown.take(heads)
    at = distinct.searchsorted(items)
    return np.where(distinct.take(at, mode="clip") == items, fatigue.take(at, mode="clip"), 0)
