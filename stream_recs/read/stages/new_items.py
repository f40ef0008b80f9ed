"""Gives some of the lower places to the new items whose content suits the user best, if any suit them well.

Where impressions are being reported, those are a share of the places, and an item keeps them until it has had a fair
trial. Elsewhere it is the tenth place, until the item has users of its own.
"""

from dataclasses import replace

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_recs.arrays import ItemNumbers, Mask
from stream_recs.model.content.new_items import PROMOTED_RANK
from stream_recs.model.tables import Table
from stream_recs.model.tables.attention import placement_row
from stream_recs.read.content import content_parts, content_scores, has_namesake, newest_items, suitable
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.filters import allowed, is_unseen
from stream_recs.read.stages.impressions import attention_of
from stream_recs.read.stages.pins import pinned_items

FAIR_TRIAL = 20  # users who were shown it, counted as if in the first place; in the tenth it takes four times as many
_MOST_OCCASIONS = 2  # on which one user is shown an item on trial
_LONGEST_PAGE = 50
_PROMOTING = Strategy([Signal("promoted", content_scores, parts=content_parts)])


def promote_new_items(context: Context, ranking: Ranking) -> Ranking:
    query = context.query
    if not ranking.workings[0].strategy.promotes_new_items or query.candidates is not None or not query.exploration:
        return ranking
    items = newest_items(context)
    ranks = range(PROMOTED_RANK, PROMOTED_RANK + 1)
    if len(items) and _are_impressions_reported(context):
        items = items[_are_on_trial(context, items)]
        ranks = _trial_ranks(context)
    if not len(items) or not ranks or len(ranking) <= ranks[-1]:
        return ranking
    items = suitable(context, items)
    if not len(items):
        return ranking

    names = context.view.items.names
    leaders = np.append(ranking.items[ranking.best(ranks[-1] + 1, names)], context.shared(pinned_items))
    items = items[_may_be_listed(context, items) & ~context.stand_for(items, leaders)]
    for rank in ranks:
        if not len(items) or has_namesake(context, int(items[0])):
            break
        promoted = items[:1]
        workings = Workings(_PROMOTING, Candidates(context, promoted), np.ones(1))
        ranking = ranking.only(~context.stand_for(ranking.items, promoted)).with_item_at(rank, int(items[0]), names)
        ranking = replace(ranking, workings=(workings, *ranking.workings))
        items = items[~context.stand_for(items, promoted)]
    return ranking


def _are_impressions_reported(context: Context) -> bool:
    if not context.view.state.impressions:
        return False
    row = placement_row(context.query.origin.arm).reshape(1)
    return bool(context.view.rows(Table.ATTENTION, row).cells.any())


def _are_on_trial(context: Context, items: ItemNumbers) -> Mask:
    attention, _ = attention_of(context.view, items)
    shown = context.showings["item"]  # in rising order
    occasions = shown.searchsorted(items, "right") - shown.searchsorted(items)
    is_on_trial: Mask = (attention < FAIR_TRIAL) & (occasions < _MOST_OCCASIONS)
    return is_on_trial


def _trial_ranks(context: Context) -> range:
    """The last places of the placement's first page, or of the first ten. A part of a place goes to users by lot."""
    query = context.query
    places = PROMOTED_RANK + 1 if query.origin.is_own("n") else min(query.n, _LONGEST_PAGE)
    lot = xxh3_64_intdigest((query.user or "").encode()) / 2**64
    return range(places - min(int(places * query.exploration + lot), places // 2), places)


def _may_be_listed(context: Context, items: ItemNumbers) -> Mask:
    """What the site lowers is not promoted."""
    kept = allowed(context, items) & is_unseen(context, items)
    for boost in context.query.boost:
        if boost["by"] < 1:
            kept &= ~context.passing("boost", boost["where"], items)
    return kept
