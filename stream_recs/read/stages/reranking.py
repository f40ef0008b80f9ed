"""Adjusts the ranking once it has been filtered. A re-ranker may change scores, and add or drop items.

To add one, write a function like `add_unscored_candidates` and name it in `RERANKERS`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stream_recs.model.content.new_items import PROMOTED_RANK
from stream_recs.read.content import content_parts, content_scores, has_namesake, suitable_new_items
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.ranking import Ranking, Workings
from stream_recs.read.stages.candidates import given_candidates
from stream_recs.read.stages.filters import allowed, unseen_items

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


def promote_new_item(context: Context, ranking: Ranking) -> Ranking:
    """Gives the tenth place to the new item whose content suits the user best, if any suits them well."""
    strategy = ranking.workings[0].strategy
    if not strategy.promotes_new_items or context.query.candidates is not None or len(ranking) <= PROMOTED_RANK:
        return ranking
    items = suitable_new_items(context)
    if not len(items):
        return ranking
    tenth, ninth = np.sort(np.partition(ranking.scores, -1 - PROMOTED_RANK)[-1 - PROMOTED_RANK :])[:2]
    is_listed = np.isin(items, ranking.items[ranking.scores >= tenth])
    promoted = items[allowed(context, items) & context.shared(unseen_items)[items] & ~is_listed][:1]
    if not len(promoted) or has_namesake(context, int(promoted[0])):
        return ranking
    others = ranking.only(ranking.items != promoted[0])
    workings = Workings(_PROMOTING, Candidates(context, promoted), np.ones((1, 1)), np.ones(1))
    scores = np.append(others.scores, (ninth + tenth) / 2)
    return Ranking(np.append(others.items, promoted), scores, (workings, *others.workings))


_PROMOTING = Strategy([Signal("promoted", content_scores, parts=content_parts)])
RERANKERS: list[Reranker] = [promote_new_item, add_unscored_candidates]  # in the order in which they run
