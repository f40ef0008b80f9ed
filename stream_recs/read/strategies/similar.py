"""Items like an item i. Each measure's support is the number of users who have both.

    behaviour(j) = (both + 4·steps from one to the other) / (√(users of i · users of j) + 5) · the share who like j
    content(j) = the cosine of the two entries in the catalogue (`model/content/`)
    auto(j) = behaviour(j), shrunk for a small support, + content(j) · 20 / (20 + users of i)
    also-viewed(j), also-bought(j) = (users who did both - as many as chance would give) / √(those of i · those of j)
    adjusted-cosine(j) = the adjusted cosine, if positive, shrunk as `item-item` shrinks it

For a user, each is raised by up to a half for the items that suit their taste, and what they have bought is left out.

>>> [(entry.item, entry.support) for entry in recs.similar("Phoenix")]
[('Lady Gaga', 2), ('Dr. Dog', 1)]
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from stream_recs.api.queries import SHRINKAGE
from stream_recs.arrays import Scores
from stream_recs.model.content.similar import mixed_likeness
from stream_recs.model.ratings import Deed
from stream_recs.model.similarity import shrunk
from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import WHOLE
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.adjusted_cosines import similarities
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Estimates, Signal, Strategy, estimating
from stream_recs.read.history import History
from stream_recs.read.other_users import group_of, raters_of, sampled
from stream_recs.read.signals import together
from stream_recs.read.statistics import best_indexes
from stream_recs.read.strategies import for_anyone
from stream_recs.read.totals import totals_of
from stream_recs.store.views.content import content_of
from stream_recs.store.views.view import View

_SHRINKAGE = 5
_LEANING = 0.5
_LEANED_ITEMS = 200
_NEARNESS = 4  # what the next step of a visit counts for, against having both items at any time


def _by_auto(view: View, item: int) -> Estimates:
    """Behaviour, and where there is a catalogue also content, which counts for more the fewer users the item has."""
    by_behaviour = _by_behaviour(view, item)
    by_content = _likeness(view, item)
    if not by_content.any():
        return by_behaviour
    mixed = mixed_likeness(*by_behaviour, by_content, int(totals_of(view).users[item]))
    return Estimates(np.where(mixed > 0, mixed, np.nan), by_behaviour.support)


def _by_content(view: View, item: int) -> Estimates:
    likeness = _likeness(view, item)
    return Estimates(np.where(likeness > 0, likeness, np.nan), _by_behaviour(view, item).support)


def _likeness(view: View, item: int) -> Scores:
    if not view.state.catalogue:
        return np.zeros(len(view.items))
    index = content_of(view).index
    index.grow(len(view.items))
    return index.likeness(item, np.arange(len(view.items)))


def _by_behaviour(view: View, item: int) -> Estimates:
    width = len(view.items)
    pairs = view.rows(Table.PAIRS, np.array([item]))
    sequences = view.rows(Table.SEQUENCES, np.array([item]))
    both = np.bincount(pairs.columns, unpack(pairs.cells)[0], width)
    steps = np.bincount(sequences.columns, np.add(*unpack(sequences.cells)), width) / WHOLE
    totals = totals_of(view)
    closeness = (both + _NEARNESS * steps) / (np.sqrt(totals.raters * float(totals.raters[item])) + _SHRINKAGE)
    return Estimates(np.where(both > 0, closeness * (totals.fans + 1) / (totals.raters + 1), np.nan), both)


def _by_adjusted_cosine(view: View, item: int) -> Estimates:
    (row,) = similarities(view, [item])
    found = Estimates(np.full(len(view.items), np.nan), np.zeros(len(view.items), np.int64))
    found.scores[row.items] = shrunk(row.cosine, row.overlap, SHRINKAGE)
    found.support[row.items] = row.overlap
    return found


def _by_deed(deed: Deed, view: View, item: int) -> Estimates:
    """Taking out what chance would give keeps the bestsellers from standing beside every item."""
    users = sampled(raters_of(view, item, deed))
    rows = group_of(view, users).deeds
    both = np.bincount(rows.indices[rows.data & deed.value > 0], minlength=len(view.items))
    totals = totals_of(view)
    doers = np.maximum(totals.doers[deed], 1.0)
    excess = both / max(len(users), 1) - doers / (totals.all_doers[deed] + 1)
    return Estimates(np.where(both > 0, shrunk(excess * np.sqrt(doers[item] / doers), both, _SHRINKAGE), np.nan), both)


def _strategy(measure: Callable[[View, int], Estimates]) -> Strategy:
    def estimate(context: Context) -> Estimates:
        if context.source is None:
            return Estimates(np.empty(0), np.empty(0, np.int64))
        return measure(context.view, context.source)

    plain = estimating(estimate)
    likeness = replace(plain.signals[0], words="similar")

    def leaning(candidates: Candidates) -> Scores:
        return _leaning(candidates, likeness.values(candidates))

    signals = [likeness, Signal("leaning", leaning, words="suits your taste")]
    return replace(
        plain, signals=signals, options=("by",), needs_user=False, seen_types=("purchase",), scores_are_odds=True
    )


def _leaning(candidates: Candidates, likeness: Scores) -> Scores:
    """What the user's taste adds to the most similar items, by the users and the content that they share."""
    context = candidates.context
    added = np.zeros(len(likeness))
    if not len(context.ratings) or not len(context.shared(History).liked):
        return added
    best = best_indexes(context.view, candidates.items, likeness, _LEANED_ITEMS)
    leaders = Candidates(context, candidates.items[best])
    for taste in (np.expm1(together.SIGNAL.values(leaders)), for_anyone.alike(leaders)):
        added[best] = np.maximum(added[best], taste / max(float(taste.max()), 1e-9))
    return _LEANING * np.abs(likeness) * added


AUTO = _strategy(_by_auto)
CONTENT = _strategy(_by_content)
ADJUSTED_COSINE = _strategy(_by_adjusted_cosine)
ALSO_VIEWED = _strategy(partial(_by_deed, Deed.VIEWED))
ALSO_BOUGHT = _strategy(partial(_by_deed, Deed.BOUGHT))
