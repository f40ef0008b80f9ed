"""Item-item (Sarwar and others, 2001).

    prediction(j) = mean(j) + Σ w·(u[i] - mean(i)) / Σ w

over the k items i in the user's window that are most similar to j. w is their adjusted cosine, if positive, times
n / (n + shrinkage) for their n common raters. The support is the number of those items.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from stream_recs.api.queries import NeighbourOptions, RecommendQuery
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import among
from stream_recs.model.ratings import SCALE
from stream_recs.model.similarity import cosines, shrunk, strongest, weighted_means
from stream_recs.model.tables import Table
from stream_recs.model.tables.totals import Total
from stream_recs.read.other_users import group_of, raters_of, sampled
from stream_recs.read.strategies.base import Cause, Context, Ranking, remembered, totals
from stream_recs.store.views.view import View

K = 20
_CACHE_BYTES = 128 << 20
_ROWS_PER_READ = 64


class Similarities(NamedTuple):
    """The other items that have a positive adjusted cosine with one, by number."""

    items: Array
    cosine: Array
    overlap: Array


def rank(context: Context, query: RecommendQuery) -> Ranking:
    def predictions() -> tuple[Array, Array]:
        view = context.view
        entries = _entries(context)
        rows = similarities(view, context.ratings.item[entries].tolist())
        chosen, target, weight = _nearest(Similarities(*map(np.concatenate, zip(_NONE, *rows, strict=True))), query)
        above_mean = _above_mean(context, entries).repeat([len(row.items) for row in rows]).take(chosen)
        means = view.derived(item_means)
        offset, support = weighted_means(target, weight, above_mean, len(means))
        return (means + offset) / SCALE, support

    def causes(items: Array) -> list[list[Cause]]:
        terms = _terms(context, items.tolist(), query)
        return [list(map(Cause, parts.tolist(), entries.tolist())) for entries, parts in terms]

    scores, support = remembered(context, query, "item-item", predictions)
    return Ranking.batched(scores, (support >= query.min_support) & ~np.isnan(scores), causes)


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    ((_, terms),) = _terms(context, [item], options)
    return (float(terms.sum()), len(terms)) if len(terms) else None


def _terms(context: Context, items: Sequence[int], options: NeighbourOptions) -> Iterator[tuple[Array, Array]]:
    """For each item j, from its similarities alone: the user's entries that are nearest, and their parts of the sum."""
    entries = _entries(context)
    own = context.ratings.item[entries]
    for item, row in zip(items, similarities(context.view, items), strict=True):
        index = np.flatnonzero(among(own, row.items))
        in_row = row.items.searchsorted(own[index])
        shared = Similarities(np.zeros(len(index), np.int64), row.cosine[in_row], row.overlap[in_row])
        chosen, _, weight = _nearest(shared, options)
        nearest = entries[index[chosen]]
        rating = context.view.derived(item_means)[item] + _above_mean(context, nearest)
        yield nearest, weight * rating / (weight.sum() * SCALE)


def _nearest(row: Similarities, options: NeighbourOptions) -> tuple[Array, Array, Array]:
    """The k best cells for each of the items, ties to the earlier: their places, items and weights."""
    weight = shrunk(row.cosine, row.overlap, options.shrinkage)
    if options.min_similarity:
        weight[row.cosine < options.min_similarity] = 0
    chosen = strongest(row.items, weight, options.k or K)
    chosen = chosen[weight.take(chosen) > 0] if options.min_similarity else chosen
    return chosen, row.items.take(chosen).astype(np.intp), weight.take(chosen)


def _entries(context: Context) -> Array:
    """Those of the user's window, by item id, which breaks ties."""
    entries = np.flatnonzero(context.ratings.in_window)
    names = list(map(context.view.items.names.__getitem__, context.ratings.item[entries].tolist()))
    return entries[sorted(range(len(names)), key=names.__getitem__)]


def _above_mean(context: Context, entries: Array) -> Array:
    above: Array = context.ratings.rating[entries] - context.view.derived(item_means)[context.ratings.item[entries]]
    return above


def item_means(view: View) -> Array:
    raters, sums = totals(view, Total.RATED)
    means: Array = np.divide(sums, raters, out=np.full(len(raters), np.nan), where=raters > 0)
    return means


_NONE = Similarities(np.empty(0, np.int32), np.empty(0), np.empty(0, np.int16))


def similarities(view: View, items: Sequence[int]) -> list[Similarities]:
    cache = view.lagging(_new_cache)
    found = {item: row for item in items if (row := cache.get(item)) is not None}
    missing = [item for item in items if item not in found]
    for at in range(0, len(missing), _ROWS_PER_READ):
        some = missing[at : at + _ROWS_PER_READ]
        for item, (raters, _) in zip(some, view.each_row(Table.RATERS, np.array(some)), strict=True):
            cosine, overlap = _adjusted_cosines(view, item, raters)
            cosine[item] = np.nan
            others = np.flatnonzero(cosine > 0)
            found[item] = cache[item] = Similarities(
                others.astype(np.int32), cosine[others], overlap[others].astype(np.int16)
            )
    return [found[item] for item in items]


def _new_cache(_: View) -> LRUCache[int, Similarities]:
    return LRUCache(_CACHE_BYTES, lambda row: 14 * len(row.items) + 500)


def adjusted_cosine(view: View, item: int, other: int) -> float | None:
    common = np.intersect1d(raters_of(view, item), raters_of(view, other), assume_unique=True)
    cosine = float(_adjusted_cosines(view, item, common)[0][other])
    return None if np.isnan(cosine) else cosine


def _adjusted_cosines(view: View, item: int, raters: Array) -> tuple[Array, Array]:
    """Of every item with this one, over these users; and how many of them rated both."""
    rows = group_of(view, sampled(raters)).deviations
    cells = np.flatnonzero(rows.indices == item)
    known = np.zeros(rows.shape[0])
    own = known.copy()
    users = rows.indptr.searchsorted(cells, "right") - 1
    own[users] = rows.data[cells]
    known[users] = 1
    return cosines(rows.T, own, known)
