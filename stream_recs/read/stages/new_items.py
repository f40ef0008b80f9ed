"""Gives the tenth place to the new item whose content suits the user best, if any suits them well."""

from dataclasses import replace

import numpy as np

from stream_recs.arrays import ItemNumbers, Mask
from stream_recs.model.content.new_items import PROMOTED_RANK
from stream_recs.read.content import content_parts, content_scores, has_namesake, suitable_new_items
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.filters import allowed, is_unseen
from stream_recs.read.stages.pins import pinned_items

_PROMOTING = Strategy([Signal("promoted", content_scores, parts=content_parts)])


def promote_new_item(context: Context, ranking: Ranking) -> Ranking:
    strategy = ranking.workings[0].strategy
    if not strategy.promotes_new_items or context.query.candidates is not None or len(ranking) <= PROMOTED_RANK:
        return ranking
    items = suitable_new_items(context)
    if not len(items):
        return ranking
    best = ranking.best(PROMOTED_RANK + 1, context.view.items.names)
    leaders = np.append(ranking.items[best], context.shared(pinned_items))
    promoted = items[_may_be_listed(context, items) & ~context.stand_for(items, leaders)][:1]
    if not len(promoted) or has_namesake(context, int(promoted[0])):
        return ranking
    workings = Workings(_PROMOTING, Candidates(context, promoted), np.ones((1, 1)), np.ones(1))
    others = ranking.only(~context.stand_for(ranking.items, promoted))
    placed = others.with_item_at(PROMOTED_RANK, int(promoted[0]), context.view.items.names)
    return replace(placed, workings=(workings, *placed.workings))


def _may_be_listed(context: Context, items: ItemNumbers) -> Mask:
    """What the site lowers is not promoted."""
    kept = allowed(context, items) & is_unseen(context, items)
    for boost in context.query.boost:
        if boost["by"] < 1:
            kept &= ~context.passing("boost", boost["where"], items)
    return kept
