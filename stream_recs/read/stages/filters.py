"""Decides which items a list may hold, for every strategy. A filter marks the items that pass it."""

from collections.abc import Callable

import numpy as np

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers, times
from stream_recs.arrays import ItemNumbers, Mask
from stream_recs.arrays.grouping import among
from stream_recs.model.facts import Word, of_types
from stream_recs.model.first_times import NEVER
from stream_recs.model.ratings import NEUTRAL, SCALE, UNRATED
from stream_recs.read.context import Context
from stream_recs.read.definitions import Strategy
from stream_recs.read.ranking import Ranking
from stream_recs.read.statistics import births_of
from stream_recs.store.views.catalogue import catalogue_of

Filter = Callable[[Context, ItemNumbers], Mask | None]  # None if the query does not ask for it


def apply_filters(context: Context, strategy: Strategy, scored: Ranking) -> Ranking:
    query = context.query
    kept = allowed(context, scored.items)
    if strategy.support and query.min_support > 1 and len(scored):
        kept &= strategy.support(context).take(scored.items) >= query.min_support
    unseen = context.shared(unseen_items)
    if not strategy.lists_seen and query.candidates is None:
        kept &= unseen.take(scored.items)
    return scored.only(kept)


def allowed(context: Context, items: ItemNumbers) -> Mask:
    """Marks the items that are on offer and pass every filter of the query."""
    kept = catalogue_of(context.view).on_offer(items, times.now())
    for item_filter in FILTERS:
        passed = item_filter(context, items)
        if passed is not None:
            kept &= passed
    return kept


def _not_excluded(context: Context, items: ItemNumbers) -> Mask | None:
    if not context.query.exclude:
        return None
    return ~among(items, np.sort(context.view.numbers_of(context.query.exclude)))


def _in_category(context: Context, items: ItemNumbers) -> Mask | None:
    if not context.query.category:
        return None
    return catalogue_of(context.view).in_any(items, context.query.category)


def _young_enough(context: Context, items: ItemNumbers) -> Mask | None:
    if not context.query.max_age:
        return None
    births = context.view.derived(births_of).take(items)
    is_young: Mask = (births >= times.now() - times.read_span(context.query.max_age)) & (births != NEVER)
    return is_young


FILTERS: list[Filter] = [_not_excluded, _in_category, _young_enough]


def unseen_items(context: Context) -> Mask:
    """By item number, marks all but those that the user has seen or dislikes, and the item that `similar` is about."""
    query = context.query
    facts = context.facts
    is_seen = (facts.amount != Word.CLEAR.value) & (not query.include_seen)  # only words have amounts below 0
    if query.seen_types:
        is_seen &= of_types(facts, [_event_type(context, name) for name in query.seen_types], context.view.rule)
    if query.seen_within:
        is_seen &= facts.time >= times.now() - times.read_span(query.seen_within)
    unseen = np.ones(len(context.view.items), bool)
    unseen[facts.item[is_seen]] = False
    if (query.seen_types or query.seen_within) and not query.include_seen:
        unseen[_disliked_items(context)] = False
    if context.source is not None:
        unseen[context.source] = False
    return unseen


def _disliked_items(context: Context) -> ItemNumbers:
    """Those that the user has put below 3 by a word, or at 2 or below by what they did."""
    rating = context.ratings.rating
    highest = np.where(np.isnan(context.evidence.word), 2 * SCALE, NEUTRAL - 1)
    return context.ratings.item.compress((rating != UNRATED) & (rating <= highest))


def _event_type(context: Context, name: str) -> str:
    try:
        return readers.read_type(context.view.rule.event_types, name)
    except ValueError as cause:
        raise InputError(readers.complaint("seen_types", name, cause)) from None
