"""Lets near-alikes give way to other items. It goes by rank, so it works alike whatever the scores.

Among the leading items, one at rank r that has c near-alikes above it goes where rank r · e^(strength · c) would.
"""

import math
from dataclasses import replace

import numpy as np

from stream_recs.arrays import Floats, Indexes, ItemNumbers, Scores
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.context import Context
from stream_recs.read.ranking import Note, Ranking, just_below
from stream_recs.read.totals import totals_of
from stream_recs.store.views.content import content_of
from stream_recs.store.views.view import View

_SMALLEST_POOL = 25
_LARGEST_POOL = 400
_UNALIKE = 0.15  # two items count as near-alikes in part from this likeness on,
_ALIKE = 0.45  # and wholly from this
_STRENGTH = 2  # at a variety of one half


def variety_of(context: Context) -> float:
    query = context.query
    if query.variety is not None:
        return query.variety
    return context.strategy.variety if query.candidates is None and context.view.state.catalogue else 0


def pool_size(context: Context) -> int:
    """How many of the best items take part. It does not depend on the page, so pages agree."""
    variety = variety_of(context)
    return round(_SMALLEST_POOL + (_LARGEST_POOL - _SMALLEST_POOL) * variety**2) if variety else 0


def add_variety(context: Context, ranking: Ranking) -> Ranking:
    variety = variety_of(context)
    if not variety or len(ranking) < 3:
        return ranking
    pool = ranking.best(pool_size(context), context.view.items.names)
    nearness = ((_likeness(context, ranking.items[pool]) - _UNALIKE) / (_ALIKE - _UNALIKE)).clip(0, 1)
    crowding = np.triu(nearness, 1).sum(axis=0)
    strength = _STRENGTH * variety / max(1 - variety, 0.01)
    ranks = np.arange(len(pool))
    order = np.argsort(np.log1p(ranks) + strength * crowding, kind="stable")

    scores = ranking.scores.copy()
    scores[pool[order]] = _falling(scores[pool[order]], order)
    risen = (Note("moved up for variety"), ranking.items[pool[order[order > ranks]]])
    sunk = (Note("moved down for variety"), ranking.items[pool[order[order < ranks]]])
    return replace(ranking, scores=scores, notes=(*ranking.notes, risen, sunk))


def _falling(scores: Scores, old_ranks: Indexes) -> list[float]:
    """The scores, with that of each item which has given way lowered to just under the one before it."""
    lowered: list[float] = []
    previous = (math.inf, 0)
    for score, old_rank in zip(scores.tolist(), old_ranks.tolist(), strict=True):
        has_given_way = (score, -old_rank) >= previous
        previous = (just_below(previous[0]), -len(scores)) if has_given_way else (score, -old_rank)
        lowered.append(previous[0])
    return lowered


def _likeness(context: Context, items: ItemNumbers) -> Floats:
    """By content. Where the catalogue does not describe an item, a variety that was asked for goes by behaviour."""
    index = content_of(context.view).index
    index.grow(len(context.view.items))
    by_content = index.pairwise(items)
    is_described = index.is_described(items)
    if is_described.all() or context.query.variety is None:
        return by_content
    return np.where(is_described[:, None] & is_described, by_content, _shared_users(context.view, items))


def _shared_users(view: View, items: ItemNumbers) -> Floats:
    """The cosine of each pair's users."""
    column_of = np.full(len(view.items), len(items))  # the last column takes the cells of all other items
    column_of[items] = np.arange(len(items))
    counts = np.zeros((len(items), len(items) + 1))
    for row, (columns, cells) in zip(counts, view.each_row(Table.PAIRS, items, short=True), strict=True):
        row[column_of.take(columns)] = unpack(cells)[0]
    roots = np.sqrt(totals_of(view).raters[items].clip(1))
    cosines: Floats = counts[:, :-1] / np.outer(roots, roots)
    return cosines
