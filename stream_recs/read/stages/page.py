"""Orders the best items, with ties by id, and cuts the page that was asked for."""

import heapq
from typing import NamedTuple

import numpy as np

from stream_recs.read.context import Context
from stream_recs.read.ranking import Ranking


class Entry(NamedTuple):
    item: str
    score: float


Page = list[Entry]


def cut_page(context: Context, ranking: Ranking) -> Page:
    query = context.query
    end = query.offset + query.n
    entries = _best(ranking, end, context.view.items.names)
    if len(entries) < end and query.candidates:
        entries += _unknown_candidates(context, ranking)
    return entries[query.offset : end]


def _best(ranking: Ranking, count: int, names: list[str]) -> Page:
    """However many items tie for the last place, only they are compared by id."""
    items = ranking.items
    scores = ranking.scores
    last_score = float(np.partition(scores, -count)[-count]) if len(scores) > count else -np.inf
    is_above = scores > last_score
    leaders = map(Entry, [names[item] for item in items[is_above].tolist()], scores[is_above].tolist())
    entries = sorted(leaders, key=lambda entry: (-entry.score, entry.item))
    tied = heapq.nsmallest(count - len(entries), [names[item] for item in items[scores == last_score].tolist()])
    return entries + [Entry(item, last_score) for item in tied]


def _unknown_candidates(context: Context, ranking: Ranking) -> Page:
    """The query's candidates that the store has never heard of. They have no category and no age, and come last."""
    query = context.query
    if query.category or query.max_age:
        return []
    unknown = {item for item in query.candidates or () if item not in context.view.items.numbers}
    lowest = float(ranking.scores.min(initial=0)) - 1
    return [Entry(item, lowest) for item in sorted(unknown.difference(query.exclude))]
