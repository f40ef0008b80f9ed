"""Decides which items a list may hold, for every strategy. A filter marks the items that pass it."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from stream_recs.api import times
from stream_recs.arrays import ItemNumbers, Mask
from stream_recs.arrays.grouping import among
from stream_recs.arrays.kernels import kernel
from stream_recs.model.facts import Word, of_types
from stream_recs.model.first_times import NEVER
from stream_recs.model.ratings import NEUTRAL, SCALE, UNRATED
from stream_recs.read.context import Candidates, Context, event_type
from stream_recs.read.definitions import Strategy
from stream_recs.read.totals import births_of
from stream_recs.store.views.catalogue import catalogue_of

Filter = Callable[[Context, ItemNumbers], Mask | None]  # None if the query does not ask for it
_NO_ITEMS = np.empty(0, np.int64)
_CLEAR = Word.CLEAR.value


def apply_filters(strategy: Strategy, candidates: Candidates) -> Candidates:
    context = candidates.context
    items = candidates.items
    kept = is_unseen(context, items) & allowed(context, items)
    if strategy.support:
        kept &= is_supported(context, strategy, items)
    return Candidates(context, items.compress(kept))


def allowed(context: Context, items: ItemNumbers) -> Mask:
    """Marks the items that are on offer and pass every filter of the query."""
    kept = catalogue_of(context.view).on_offer(items, times.now())
    for item_filter in FILTERS.values():
        passed = item_filter(context, items)
        if passed is not None:
            kept &= passed
    return kept


def allowed_unknown(context: Context, ids: Sequence[str]) -> list[str]:
    """Those of the ids that the store has never heard of, and that pass. They have no category and no age."""
    query = context.query
    if query.category or query.max_age:
        return []
    unknown = [item for item in set(ids).difference(query.exclude) if item not in context.view.items.numbers]
    for text in (query.where, query.origin.placement_where):
        if text is not None and unknown:
            unknown = list(compress(unknown, context.scope.passing_unknown(text, unknown)))
    return unknown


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


def _meets_condition(context: Context, items: ItemNumbers) -> Mask | None:
    text = context.query.where
    return None if text is None else context.passing("where", text, items)


def _meets_placement(context: Context, items: ItemNumbers) -> Mask | None:
    text = context.query.origin.placement_where
    return None if text is None else context.passing("placement", text, items)


FILTERS: dict[str, Filter] = {  # by the option that asks for it
    "exclude": _not_excluded,
    "category": _in_category,
    "max_age": _young_enough,
    "placement": _meets_placement,
    "where": _meets_condition,
}


def is_supported(context: Context, strategy: Strategy, items: ItemNumbers) -> Mask:
    if not strategy.support or context.query.min_support <= 1 or not len(items):
        return np.ones(len(items), bool)
    return strategy.support(context).take(items) >= context.query.min_support


def is_unseen(context: Context, items: ItemNumbers) -> Mask:
    """Marks all but the `_seen_items` and their families. Under `again`, and among `candidates`, none is seen."""
    seen = context.shared(_seen_items)
    if context.query.candidates is not None or not len(seen):
        return np.ones(len(items), bool)
    unseen = _are_none_of(items, seen, len(context.view.items))
    families = catalogue_of(context.view).families
    return unseen & ~families.are_kin(items, seen) if families else unseen


@kernel("int64[:] int64[:] int64")
def _are_none_of(items: ItemNumbers, others: ItemNumbers, width: int) -> Mask:
    is_none = np.ones(width, np.bool_)
    is_none[others] = False
    return is_none[items]


def _seen_items(context: Context) -> ItemNumbers:
    """Those that the user has seen or dislikes, and the item that the list stands beside. Some come more than once."""
    query = context.query
    source = _NO_ITEMS if context.source is None else np.array([context.source])
    seen_types = [event_type(context.view, "seen_types", name) for name in query.seen_types]
    if query.include_seen or context.strategy.lists_seen:
        return source
    facts = context.facts
    is_seen = facts.amount != _CLEAR  # only words have amounts below 0
    seen_types = seen_types or list(context.strategy.seen_types)
    if not seen_types and not query.seen_within:
        return np.concatenate([facts.item.compress(is_seen), source])
    if seen_types:
        is_seen &= of_types(facts, seen_types, context.view.rule)
    if query.seen_within:
        is_seen &= facts.time >= times.now() - times.read_span(query.seen_within)
    cart = context.view.numbers_of(query.items if context.strategy.seen_types else ())
    return np.concatenate([facts.item[is_seen], _disliked_items(context), cart[cart >= 0], source])


def _disliked_items(context: Context) -> ItemNumbers:
    """Those that the user has put below 3 by a word, or at 2 or below by what they did."""
    rating = context.ratings.rating
    highest = np.where(np.isnan(context.evidence.word), 2 * SCALE, NEUTRAL - 1)
    return context.ratings.item.compress((rating != UNRATED) & (rating <= highest))
