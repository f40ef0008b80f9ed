"""Answers "why is this item not in the list?" with its rank, or the rule that keeps it out."""

from typing import Any

import numpy as np

from stream_recs.api import times
from stream_recs.api.replies import Why
from stream_recs.arrays.digests import digests_of
from stream_recs.read.context import Context
from stream_recs.read.cursors import were_listed
from stream_recs.read.pipeline import rankings
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.filters import FILTERS, allowed_unknown, is_supported, is_unseen
from stream_recs.read.stages.page import MOST_CAPPED_PAGES, pages_of
from stream_recs.read.stages.pins import pins_of
from stream_recs.read.stages.reranking import rerank
from stream_recs.store.views.catalogue import catalogue_of


def why(context: Context, about: str) -> Why:
    item = context.view.items.numbers.get(about)
    removal = _unknown(context, about) if item is None else _filtered_out(context, item)
    if were_listed(context.query, digests_of([about]))[0]:
        removal = "cursor", "It was on an earlier page."
    if not removal:
        *_, scored = (one for one in rankings(context) if one is not None)
        ranking = rerank(context, scored)
        placed = _placed(context, ranking, about)
        if placed:
            return placed
        removal = _unlisted(context, scored, ranking, item)
    rule, text = removal
    return Why(about, None, rule, text)


def _unknown(context: Context, about: str) -> tuple[str, str] | None:
    if about in context.shared(pins_of).values():
        return None
    if about in (context.query.candidates or ()) and allowed_unknown(context, [about]):
        return None
    return "unknown", "The store has no event and no catalogue entry for it."


def _filtered_out(context: Context, item: int) -> tuple[str, str] | None:
    query = context.query
    items = np.array([item])
    if query.candidates is not None and context.view.items.names[item] not in query.candidates:
        return "candidates", "It is not among the candidates."
    hindrance = catalogue_of(context.view).hindrance(item, times.now())
    if hindrance:
        return hindrance
    for option, item_filter in FILTERS.items():
        passed = item_filter(context, items)
        if passed is not None and not passed[0]:
            value: Any = query.origin.placement_where if option == "placement" else getattr(query, option)
            return option, f"It does not pass {option}: {value if isinstance(value, str) else ', '.join(value[:20])}"
    if not is_unseen(context, items)[0]:
        if context.source is not None and _are_kin(context, item, context.source):
            return "source", "It is the item that the list stands beside, or of its family."
        if item in context.facts.item:
            return "seen", "The user has seen it."
        return "seen", "The user has seen another item of its family."
    return None


def _placed(context: Context, ranking: Ranking, about: str) -> Why | None:
    query = context.query
    sizes = [query.n] * MOST_CAPPED_PAGES if query.limit_per else [_depth(context, ranking, about)]
    rank = 0
    for page in pages_of(context, ranking, sizes):
        for index, entry in enumerate(page):
            if entry.item == about:
                rank += index + 1
                where = "in" if query.offset < rank <= query.offset + query.n else "outside"
                rank += query.origin.depth
                text = f"It is number {rank:,}, which is {where} the page that was asked for."
                return Why(about, rank, None, " ".join([text, *_steering(context, ranking, about)]), entry.score)
        rank += query.n
    return None


def _depth(context: Context, ranking: Ranking, about: str) -> int:
    """How long a list has to be to hold the item, if any does."""
    scores = ranking.scores[ranking.items == context.view.items.numbers.get(about, -1)]
    ahead = int(np.count_nonzero(ranking.scores >= scores[0])) if len(scores) else len(context.query.candidates or ())
    return max(ahead + len(context.query.pin), max(context.shared(pins_of), default=0) + 1)


def _steering(context: Context, ranking: Ranking, about: str) -> list[str]:
    item = context.view.items.numbers.get(about, -1)
    texts = [f"It is {note.text}." for note, items in ranking.notes if item in items]
    if about in context.shared(pins_of).values():
        return ["It is pinned."]
    if context.query.limit_per:
        rank = np.count_nonzero(ranking.scores > ranking.scores[ranking.items == item].min(initial=np.inf)) + 1
        texts.append(f"Before limit_per and any pins, it is number {rank:,}.")
    return texts


def _unlisted(context: Context, scored: Ranking, ranking: Ranking, item: int | None) -> tuple[str, str]:
    if item is None or item in ranking.items:
        return "limit_per", f"It is not in the first {MOST_CAPPED_PAGES} pages."
    if item in scored.items:
        return "family", "Another item of its family stands for it."
    is_scored = item in context.strategy.candidates(context)
    if is_scored and not is_supported(context, context.strategy, np.array([item]))[0]:
        return "min_support", f"Its support is below {context.query.min_support}."
    return "strategy", f"The strategy {context.query.strategy} has no score for it."


def _are_kin(context: Context, item: int, other: int) -> bool:
    return item == other or bool(catalogue_of(context.view).families.are_kin(np.array([item]), np.array([other]))[0])
