"""Item-item (Sarwar and others, 2001).

    prediction(j) = mean(j) + Σ w·(u[i] - mean(i)) / Σ w

over the k items i in the user's window that are most similar to j. w is their adjusted cosine, if positive, times
n / (n + shrinkage) for their n common raters. The support is the number of those items.

>>> round(recs.predict("Ben", "Phoenix", strategy="item-item").rating, 2)
4.5
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_recs.api.queries import NeighbourOptions
from stream_recs.arrays import Floats, Indexes, ItemNumbers
from stream_recs.arrays.grouping import among
from stream_recs.model.ratings import SCALE
from stream_recs.model.similarity import shrunk, strongest, weighted_means
from stream_recs.read.adjusted_cosines import Similarities, similarities
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Estimates, Parts, estimating
from stream_recs.read.other_users import remembered
from stream_recs.read.totals import totals_of
from stream_recs.store.views.view import View

K = 20


def _predictions(context: Context) -> Estimates:
    return remembered(context, context.query, _predict_all)


def _predict_all(context: Context, options: NeighbourOptions) -> Estimates:
    entries = _entries(context)
    rows = similarities(context.view, context.ratings.item[entries].tolist())
    chosen, target, weight = _nearest(Similarities.join(rows), options)
    above_mean = _above_mean(context, entries).repeat([len(row.items) for row in rows]).take(chosen)
    means = context.view.derived(_item_means)
    offset, support = weighted_means(target, weight, above_mean, len(means))
    return Estimates((means + offset) / SCALE, support)


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    context = candidates.context
    amounts = np.zeros((len(indexes), len(context.ratings)))
    for row, (entries, terms) in enumerate(_terms(context, candidates.items[indexes].tolist(), context.query)):
        amounts[row, entries] = terms
    return Parts(range(len(context.ratings)), amounts)


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    _, terms = next(_terms(context, [item], options))
    return (float(terms.sum()), len(terms)) if len(terms) else None


def _terms(context: Context, items: Sequence[int], options: NeighbourOptions) -> Iterator[tuple[Indexes, Floats]]:
    """For each item j, from its similarities alone: the user's entries that are nearest, and their parts of the sum."""
    entries = _entries(context)
    own = context.ratings.item[entries]
    for item, row in zip(items, similarities(context.view, items), strict=True):
        similar = np.flatnonzero(among(own, row.items))
        in_row = row.items.searchsorted(own[similar])
        shared = Similarities(np.zeros(len(similar), np.int64), row.cosine[in_row], row.overlap[in_row])
        chosen, _, weight = _nearest(shared, options)
        nearest = entries[similar[chosen]]
        rating = context.view.derived(_item_means)[item] + _above_mean(context, nearest)
        yield nearest, weight * rating / (weight.sum() * SCALE)


def _nearest(row: Similarities, options: NeighbourOptions) -> tuple[Indexes, ItemNumbers, Floats]:
    """The k best cells for each of the items, ties to the earlier: their indexes, items and weights."""
    weight = shrunk(row.cosine, row.overlap, options.shrinkage)
    if options.min_similarity:
        weight[row.cosine < options.min_similarity] = 0
    chosen = strongest(row.items, weight, options.k or K)
    if options.min_similarity:
        chosen = chosen[weight.take(chosen) > 0]
    return chosen, row.items.take(chosen).astype(np.intp), weight.take(chosen)


def _entries(context: Context) -> Indexes:
    """The entries in the user's window, in the order of their items' ids, which breaks ties."""
    entries = np.flatnonzero(context.ratings.in_window)
    names = [context.view.items.names[item] for item in context.ratings.item[entries].tolist()]
    return entries[sorted(range(len(names)), key=names.__getitem__)]


def _above_mean(context: Context, entries: Indexes) -> Floats:
    return context.ratings.rating[entries] - context.view.derived(_item_means)[context.ratings.item[entries]]


def _item_means(view: View) -> Floats:
    totals = totals_of(view)
    means = np.full(len(totals.raters), np.nan)
    np.divide(totals.rating_sums, totals.raters, out=means, where=totals.raters > 0)
    return means


STRATEGY = estimating(_predictions, _parts, options=("k", "min_similarity", "shrinkage"))
