"""Which items a list may hold, and its order. The one place where that is decided, for every strategy."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers, times
from stream_recs.api.queries import RecommendQuery, SimilarQuery
from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import among
from stream_recs.model.facts import Facts, of_types
from stream_recs.model.first_times import NEVER, first_met
from stream_recs.model.tables.totals import Total
from stream_recs.read.strategies.base import totals
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View

Tiers = Iterable[tuple[Array, Array]]
Ranked = list[tuple[float, str]]


def page(view: View, query: RecommendQuery | SimilarQuery, tiers: Tiers, left_out: Array) -> Ranked:
    """The filters apply before the list is cut."""
    unseen = np.ones(len(view.items), bool)
    unseen[left_out] = False
    ranked: Ranked = []
    for items, scores in tiers:
        allowed = (_allowed(view, query, items) & unseen.take(items)).nonzero()[0]
        ranked += best(items[allowed], scores[allowed], query.offset + query.n - len(ranked), view.items.names)
        if len(ranked) == query.offset + query.n:
            break
    return ranked[query.offset :]


def page_of_candidates(
    view: View, query: RecommendQuery, tiers: Tiers, names: Sequence[str]
) -> tuple[Ranked, set[str]]:
    """Also those that the strategy cannot score, which come last, below zero and below the others."""
    names = list(set(names) - set(query.exclude))
    numbers = np.array([view.items.numbers.get(name, -1) for name in names], np.int64)
    allowed = np.full(len(names), not (query.category or query.max_age))
    allowed[numbers >= 0] = _allowed(view, query, numbers[numbers >= 0])
    found = np.full(len(view.items) + 1, np.nan)
    for items, scores in tiers:
        found[items] = scores
        if not np.isnan(found[numbers[numbers >= 0]]).any():
            break
    scores = found[numbers]
    unscored = set(compress(names, np.isnan(scores)))
    scores[np.isnan(scores)] = np.nanmin(scores, initial=0) - 1
    return best(np.flatnonzero(allowed), scores[allowed], query.offset + query.n, names)[query.offset :], unscored


def _allowed(view: View, query: RecommendQuery | SimilarQuery, items: Array) -> Array:
    catalogue = catalogue_of(view)
    now = times.now()
    numbers = view.items.numbers
    allowed = catalogue.on_offer(items, now)
    if query.exclude:
        allowed &= ~among(items, np.sort([numbers.get(name, -1) for name in query.exclude]))
    if query.category:
        allowed &= catalogue.in_any(items, query.category)
    if query.max_age:
        births = catalogue.births(items, first_met(view.first_times(), totals(view, Total.SEEN)[0]))
        allowed &= (births >= now - times.read_span(query.max_age)) & (births != NEVER)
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
        return readers.read_type(rule.event_types, name)
    except ValueError as cause:
        raise InputError(readers.complaint("seen_types", name, cause)) from None


def best(items: Array, scores: Array, count: int, names: Sequence[str]) -> Ranked:
    """The `count` best as (score, id), ties by id. However many tie for the last place, only they are compared."""
    edge = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    above = scores > edge
    leaders = zip(scores[above].tolist(), map(names.__getitem__, items[above].tolist()), strict=True)
    ranked = sorted(leaders, key=lambda entry: (-entry[0], entry[1]))
    tied = heapq.nsmallest(count - len(ranked), map(names.__getitem__, items[scores == edge].tolist()))
    return ranked + [(float(edge), name) for name in tied]
