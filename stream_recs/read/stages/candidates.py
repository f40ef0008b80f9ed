"""Chooses the items that are worth scoring."""

from collections.abc import Iterator

import numpy as np

from stream_recs.arrays import ItemNumbers
from stream_recs.arrays.grouping import among
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Strategy
from stream_recs.read.ranking import Ranking

FIRST_TIER = 2048


def with_fallbacks(strategy: Strategy) -> Iterator[Strategy]:
    yield strategy
    if strategy.fallback:
        yield from with_fallbacks(strategy.fallback)


def find_candidates(context: Context, strategy: Strategy, ranked: Ranking) -> Candidates:
    """The strategy's own, less those that are ranked already. If the query gives candidates, only those."""
    items = strategy.candidates(context)
    if context.query.candidates is not None:
        given = context.shared(given_candidates)
        items = given[among(given, items)]
    if len(ranked):
        items = items[~among(items, np.sort(ranked.items))]
    return Candidates(context, items)


def given_candidates(context: Context) -> ItemNumbers:
    """Those of the query's `candidates` that the store knows, in rising order."""
    numbers = context.view.numbers_of(context.query.candidates or ())
    return np.unique(numbers[numbers >= 0])


def in_tiers(strategy: Strategy, candidates: Candidates) -> Iterator[Candidates]:
    """Of very many, those with the best prospects and then the others, which few pages reach."""
    items = candidates.items
    if not strategy.prospects or len(items) <= 2 * FIRST_TIER or candidates.context.query.candidates is not None:
        yield candidates
        return
    prospects = strategy.prospects(candidates)
    is_first = prospects >= np.partition(prospects, -FIRST_TIER)[-FIRST_TIER]
    yield Candidates(candidates.context, items.compress(is_first))
    yield Candidates(candidates.context, items.compress(~is_first))
