"""User-user (Resnick and others, 1994).

    prediction(j) = mean(u) + Σ weight·(r[v] - mean(v)) / Σ |weight|

over the k best neighbours v who rated j. A weight is the similarity times n / (n + shrinkage) for n common items.
The support is the number of those neighbours.
"""

from typing import NamedTuple

import numpy as np

from stream_recs.api.queries import NeighbourOptions, RecommendQuery
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import ranges, sorted_order
from stream_recs.model.ratings import NEUTRAL, SCALE
from stream_recs.model.similarity import cosines, shrunk, weighted_means
from stream_recs.model.tables import Table
from stream_recs.model.tables.totals import Total
from stream_recs.read.other_users import group_of, raters_of, sampled
from stream_recs.read.strategies.base import Cause, Context, Ranking, remembered, totals

K = 40
MOST_CANDIDATES = 1000
_MOST_RATERS_READ = 300_000


class Neighbours(NamedTuple):
    """Best first, ties by user id."""

    users: Array
    similarity: Array
    weight: Array
    overlap: Array


def rank(context: Context, query: RecommendQuery) -> Ranking:
    """Unary data has no deviations to predict from, so with cosine the score is the weight of those who like j."""

    def predictions() -> tuple[Array, Array]:
        near = neighbourhood(context, query)
        width = len(context.view.items)
        group = group_of(context.view, near.users)
        raters = group.deviations.tocsc()  # each item's raters stay in the neighbours' order, best first
        counts = np.minimum(np.diff(raters.indptr), query.k or K)
        chosen = ranges(raters.indptr[:-1], counts)
        item = np.arange(width).repeat(counts)
        index = raters.indices.take(chosen).astype(np.intp)
        deviation = raters.data.take(chosen)
        offset, support = weighted_means(item, near.weight[index], deviation, width)
        if query.similarity == "cosine":
            likes = np.rint(deviation + group.means[index]) >= NEUTRAL
            votes = np.bincount(item, near.weight[index] * likes, width)
            return np.where(votes > 0, votes, np.nan), support
        return (context.mean + offset) / SCALE, support

    def causes(item: int) -> list[Cause]:
        people = "1 person" if support[item] == 1 else f"{support[item]} people"
        return [Cause(float(scores[item]), f"from {people} with a taste like yours")]

    scores, support = remembered(context, query, "user-user", predictions)
    return Ranking.of(scores, (support >= query.min_support) & ~np.isnan(scores), causes)


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    near = _weighed(context, sampled(raters_of(context.view, item)), options)
    k = options.k or K
    return from_raters(context, item, near.users[:k], near.weight[:k])


def from_raters(context: Context, item: int, users: Array, weights: Array) -> tuple[float, int] | None:
    rows = group_of(context.view, users).deviations
    cells = np.flatnonzero(rows.indices == item)
    if not len(cells) or np.isnan(context.mean):
        return None
    weight = weights[rows.indptr.searchsorted(cells, "right") - 1]
    return float(context.mean + weight @ rows.data[cells] / np.abs(weight).sum()) / SCALE, len(cells)


def neighbourhood(context: Context, options: NeighbourOptions) -> Neighbours:
    return remembered(context, options, "neighbours", lambda: _weighed(context, _candidates(context), options))


def _candidates(context: Context) -> Array:
    """The users who share the most items. The rarest items are read first, and the most popular perhaps not at all."""
    items = context.ratings.item[context.ratings.in_window]
    raters = totals(context.view, Total.RATED)[0][items]
    order = np.argsort(raters, kind="stable")
    read = int(raters[order].cumsum().searchsorted(_MOST_RATERS_READ)) + 1
    rows = context.view.each_row(Table.RATERS, items[order[:read]])
    found = [users if len(users) <= _MOST_RATERS_READ else sampled(users) for users, _ in rows]
    shared = np.bincount(np.concatenate([np.empty(0, np.intp), *found]))
    users = np.flatnonzero(shared > 0)
    return users.take(sorted_order(shared.take(users))[-MOST_CANDIDATES - 1 :])


def _weighed(context: Context, users: Array, options: NeighbourOptions) -> Neighbours:
    """Those of the users who are neighbours."""
    users = users[users != context.user_number]
    group = group_of(context.view, users)
    own = context.ratings[context.ratings.in_window]
    rows = group.deviations
    ones = np.ones(len(own))
    similarity, overlap = cosines(rows[:, own.item], own.rating - context.mean, ones)
    if options.similarity == "cosine":  # of the ratings themselves, with 0 for an item that a user lacks
        rows.data += np.repeat(group.means, np.diff(rows.indptr))
        norms = np.sqrt((rows * rows).sum(axis=1) * (own.rating @ own.rating))
        similarity = np.minimum(rows[:, own.item] @ own.rating / np.where(norms > 0, norms, np.nan), 1).round(12)
    weight = shrunk(similarity, overlap, options.shrinkage)
    strength = np.abs(similarity) if options.negative else similarity
    kept = np.flatnonzero((strength > 0) & (strength >= options.min_similarity))
    kept = kept[np.argsort(group.names[kept])]
    kept = kept[np.argsort(-np.abs(weight[kept]), kind="stable")]
    return Neighbours(users[kept], similarity[kept], weight[kept], overlap[kept])
