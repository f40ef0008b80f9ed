"""User-user (Resnick and others, 1994).

    prediction(j) = mean(u) + Σ weight·(r[v] - mean(v)) / Σ |weight|

over the k best neighbours v who rated j. A weight is the similarity times n / (n + shrinkage) for n common items.
The support is the number of those neighbours.

>>> round(recs.predict("Ben", "Phoenix", strategy="user-user").rating, 2)
3.8
"""

from typing import NamedTuple

import numpy as np

from stream_recs.api.queries import NeighbourOptions
from stream_recs.arrays import Counts, Floats, Indexes, UserNumbers
from stream_recs.arrays.grouping import ranges, sorted_order
from stream_recs.model.ratings import NEUTRAL, SCALE
from stream_recs.model.similarity import cosines, shrunk, weighted_means
from stream_recs.model.tables import Table
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Estimates, Parts, estimating
from stream_recs.read.other_users import group_of, raters_of, remembered, sampled
from stream_recs.read.totals import totals_of

K = 40
MOST_CANDIDATES = 1000
_MOST_RATERS_READ = 300_000


class Neighbours(NamedTuple):
    """Best first, ties by user id."""

    users: UserNumbers
    similarity: Floats
    weight: Floats
    overlap: Counts


def _predictions(context: Context) -> Estimates:
    return remembered(context, context.query, _predict_all)


def _predict_all(context: Context, options: NeighbourOptions) -> Estimates:
    """With cosine, the score is the weight of those who like j, since unary data has no deviations to predict from."""
    near = neighbourhood(context, options)
    width = len(context.view.items)
    group = group_of(context.view, near.users)
    raters = group.deviations.tocsc()  # each item's raters stay in the neighbours' order, best first
    counts = np.minimum(np.diff(raters.indptr), options.k or K)
    chosen = ranges(raters.indptr[:-1], counts)
    item = np.arange(width).repeat(counts)
    neighbour = raters.indices.take(chosen).astype(np.intp)
    deviation = raters.data.take(chosen)
    offset, support = weighted_means(item, near.weight[neighbour], deviation, width)
    if options.similarity == "cosine":
        likes = np.rint(deviation + group.means[neighbour]) >= NEUTRAL
        votes = np.bincount(item, near.weight[neighbour] * likes, width)
        return Estimates(np.where(votes > 0, votes, np.nan), support)
    return Estimates((context.mean + offset) / SCALE, support)


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    items = candidates.items[indexes]
    scores, support = candidates.context.shared(_predictions)
    counts = np.unique(support[items])
    people = ["1 person" if count == 1 else f"{count} people" for count in counts.tolist()]
    amounts = scores[items, None] * (support[items, None] == counts)
    return Parts([f"from {who} with a taste like yours" for who in people], amounts)


def predict(context: Context, item: int, options: NeighbourOptions) -> tuple[float, int] | None:
    near = _neighbours_among(context, sampled(raters_of(context.view, item)), options)
    k = options.k or K
    return from_raters(context, item, near.users[:k], near.weight[:k])


def from_raters(context: Context, item: int, users: UserNumbers, weights: Floats) -> tuple[float, int] | None:
    """The prediction from these users with these weights, and how many of them rated the item."""
    rows = group_of(context.view, users).deviations
    cells = np.flatnonzero(rows.indices == item)
    if not len(cells) or np.isnan(context.mean):
        return None
    weight = weights[rows.indptr.searchsorted(cells, "right") - 1]
    return float(context.mean + weight @ rows.data[cells] / np.abs(weight).sum()) / SCALE, len(cells)


def neighbourhood(context: Context, options: NeighbourOptions) -> Neighbours:
    return remembered(context, options, _find_neighbours)


def _find_neighbours(context: Context, options: NeighbourOptions) -> Neighbours:
    """Looks among the users who share the most items. The rarest items are read first, the most popular maybe not."""
    items = context.ratings.item[context.ratings.in_window]
    raters = totals_of(context.view).raters[items]
    order = np.argsort(raters, kind="stable")
    read = int(raters[order].cumsum().searchsorted(_MOST_RATERS_READ)) + 1
    rows = context.view.each_row(Table.RATERS, items[order[:read]])
    found = [users if len(users) <= _MOST_RATERS_READ else sampled(users) for users, _ in rows]
    shared = np.bincount(np.concatenate([np.empty(0, np.intp), *found]))
    users = np.flatnonzero(shared > 0)
    nearest = users.take(sorted_order(shared.take(users))[-MOST_CANDIDATES - 1 :])
    return _neighbours_among(context, nearest, options)


def _neighbours_among(context: Context, users: UserNumbers, options: NeighbourOptions) -> Neighbours:
    users = users[users != context.user_number]
    group = group_of(context.view, users)
    own = context.ratings[context.ratings.in_window]
    rows = group.deviations
    similarity, overlap = cosines(rows[:, own.item], own.rating - context.mean, np.ones(len(own)))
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


STRATEGY = estimating(_predictions, _parts, options=NeighbourOptions.__struct_fields__)
