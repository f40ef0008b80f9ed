"""Which items a list may hold, and its order. The one place where that is decided, for every strategy."""

import heapq
from collections.abc import Sequence

import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import InputError
from stream_recs.events import fields, times
from stream_recs.model.facts import Facts, of_types
from stream_recs.model.rule import Rule
from stream_recs.queries import RecommendQuery, SimilarQuery
from stream_recs.store.items import Items


def allowed_items(query: RecommendQuery | SimilarQuery, items: Items) -> Array:
    allowed = np.ones(len(items), bool)
    allowed[[items.numbers[name] for name in query.exclude if name in items.numbers]] = False
    return allowed


def seen_items(query: RecommendQuery, facts: Facts, rule: Rule) -> Array:
    seen = np.full(len(facts), not query.include_seen)
    if query.seen_types:
        seen &= of_types(facts, [_type(name, rule) for name in query.seen_types], rule)
    if query.seen_within:
        seen &= facts.time >= times.now() - times.read_span(query.seen_within)
    return facts.item.compress(seen)


def _type(name: str, rule: Rule) -> str:
    try:
        return fields.read_type(rule.event_types, name)
    except ValueError as cause:
        raise InputError(fields.complaint("seen_types", name, cause)) from None


def ranked_candidates(
    names: Sequence[str], query: RecommendQuery, scores: Array, items: Items
) -> list[tuple[float, str]]:
    """All but the excluded ones. Those that the strategy cannot score come last, below zero and below the others."""
    kept = list(set(names) - set(query.exclude))
    found = np.append(scores, np.nan)[np.array([items.numbers.get(name, -1) for name in kept], np.int64)]
    found[np.isnan(found)] = np.nanmin(found, initial=0) - 1
    return best(np.arange(len(kept)), found, len(kept), kept)


def best(items: Array, scores: Array, count: int, names: Sequence[str]) -> list[tuple[float, str]]:
    """The `count` best as (score, id), ties by id. However many tie for the last place, only they are compared."""
    edge = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    above = scores > edge
    leaders = zip(scores[above].tolist(), map(names.__getitem__, items[above].tolist()), strict=True)
    ranked = sorted(leaders, key=lambda entry: (-entry[0], entry[1]))
    tied = heapq.nsmallest(count - len(ranked), map(names.__getitem__, items[scores == edge].tolist()))
    return ranked + [(float(edge), name) for name in tied]
