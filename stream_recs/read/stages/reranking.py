"""Adjusts the ranking once it has been filtered. A re-ranker may change scores, and add or drop items.

To add one, write a function like `add_unscored_candidates` and name it in `RERANKERS`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stream_recs.read.context import Context
from stream_recs.read.cursors import were_listed
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.boosts import apply_boosts
from stream_recs.read.stages.candidates import given_candidates
from stream_recs.read.stages.filters import allowed
from stream_recs.read.stages.impressions import learn_from_impressions
from stream_recs.read.stages.new_items import promote_new_items
from stream_recs.read.stages.pins import drop_pinned
from stream_recs.read.stages.variety import add_variety
from stream_recs.read.statistics import item_digests
from stream_recs.store.views.catalogue import catalogue_of

Reranker = Callable[[Context, Ranking], Ranking]


def rerank(context: Context, ranking: Ranking) -> Ranking:
    for reranker in RERANKERS:
        ranking = reranker(context, ranking)
    return ranking


def add_unscored_candidates(context: Context, ranking: Ranking) -> Ranking:
    """Puts the query's candidates that could not be scored below zero, and below all the others."""
    if context.query.candidates is None:
        return ranking
    unscored = np.setdiff1d(context.shared(given_candidates), ranking.items)
    unscored = unscored[allowed(context, unscored)]
    scores = np.full(len(unscored), ranking.scores.min(initial=0) - 1)
    return replace(ranking, items=np.append(ranking.items, unscored), scores=np.append(ranking.scores, scores))


def keep_one_per_family(context: Context, ranking: Ranking) -> Ranking:
    families = catalogue_of(context.view).families
    if not families or not context.lists_one_per_family:
        return ranking
    return ranking.only(families.leaders(ranking.items, ranking.scores))


def drop_earlier_pages(context: Context, ranking: Ranking) -> Ranking:
    """Under a cursor, takes out the items that it has listed, and their families."""
    if not context.query.origin.listed:
        return ranking
    listed = np.flatnonzero(were_listed(context.query, item_digests(context.view)))
    return ranking.only(~context.stand_for(ranking.items, listed))


RERANKERS: list[Reranker] = [  # in the order in which they run
    learn_from_impressions,
    add_unscored_candidates,
    apply_boosts,
    drop_pinned,
    keep_one_per_family,
    add_variety,
    promote_new_items,
    drop_earlier_pages,
]
