"""The rows of the user's recent items, from which `auto`'s personal signals are summed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Cells, Floats, Indexes, ItemNumbers, Scores
from stream_recs.arrays.buffers import Renumberer
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.facts import OCCASION
from stream_recs.model.ratings import NEUTRAL
from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import WHOLE
from stream_recs.model.tables.shortlists import strength
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal
from stream_recs.read.statistics import heat_of, totals_of
from stream_recs.store.views.view import View

RECENT_ITEMS = 30
_HOT_ITEMS = 200
_EARLIER_VISIT = 0.5  # what an item counts for, once the visit that it was part of is over
_COSINE_SHRINKAGE = 5
FLOOR = 0.1  # signals are ln(1 + value / FLOOR), so that smaller values than this count for little


class Related:
    """Matrices with a row for each recent item, the liked ones first, and a column for each of `items`."""

    def __init__(self, context: Context) -> None:
        view = context.view
        ratings = context.ratings
        recent = ratings.in_time_order()[::-1][:RECENT_ITEMS]
        is_liked = ratings.rating[recent] >= NEUTRAL
        self.liked = recent[is_liked]  # entries of the user's ratings, the latest first
        self.disliked = recent[~is_liked]
        self.disliked_ranks = np.flatnonzero(~is_liked) + 1
        self.last_seen = int(ratings.time[recent[0]]) if len(recent) else 0
        is_in_visit = ratings.time[self.liked] > self.last_seen - OCCASION
        self.recency = np.where(is_in_visit, 1, _EARLIER_VISIT) / np.arange(1, len(self.liked) + 1)

        entries = np.append(self.liked, self.disliked)
        own_items = ratings.item[entries]
        self.ratings = ratings.rating[entries]
        self.items, pairs, sequences = _rows(view, own_items, len(self.liked))
        self.seen = np.flatnonzero(np.isin(self.items, ratings.item, kind="table"))
        self.counts, self.sums = _halves(pairs)
        self.counts[np.arange(len(entries)), self.items.searchsorted(own_items)] = 0
        self.after, self.before = _halves(sequences)

        roots = view.derived(_roots_of_raters)
        self.roots = roots.take(self.items)
        self.liked_roots = roots.take(own_items[: len(self.liked)])
        self.cosines = np.outer(roots.take(own_items), self.roots)  # squared
        self.cosines += _COSINE_SHRINKAGE
        np.divide(self.counts, self.cosines, out=self.cosines)
        np.square(self.cosines, out=self.cosines)
        self.step_weights = self.recency / (WHOLE * (self.liked_roots**2 + 2))


class Terms(NamedTuple):
    """A weighted sum of rows, which belong to the user's latest liked items in turn."""

    rows: Floats
    weights: Floats


def personal_signal(name: str, terms_of: Callable[[Related], Terms], starting_weight: float) -> Signal:
    """Its values are ln(1 + sum / FLOOR), where the highest sum among the items that the user has not seen is 1."""

    def terms(context: Context) -> Terms:
        return terms_of(context.shared(Related))

    def values(candidates: Candidates) -> Scores:
        sums = weighted_sum(*candidates.context.shared(terms))
        found = of_candidates(candidates, sums)
        sums[candidates.context.shared(Related).seen] = 0
        highest = max(float(sums.max(initial=0)), 1e-20)
        np.minimum(found, highest, out=found)
        found *= 1 / (FLOOR * highest)
        return np.log1p(found, out=found)

    def parts(candidates: Candidates, indexes: Indexes) -> Parts:
        rows, weights = candidates.context.shared(terms)
        amounts = of_candidates(candidates, rows)[:, indexes].T * weights
        shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-30)
        entries = candidates.context.shared(Related).liked[: len(rows)]
        return Parts(entries.tolist(), shares * values(candidates)[indexes, None])

    return Signal(name, values, parts=parts, starting_weight=starting_weight)


def of_candidates(candidates: Candidates, values: Floats) -> Floats:
    """From a value or a column for each of the related items, one for each candidate: 0 for an unrelated one."""
    columns, unrelated = candidates.shared(_columns)
    found = values.take(columns, axis=-1)
    if len(unrelated):
        found[..., unrelated] = 0
    return found


def hot_items(view: View) -> ItemNumbers:
    """The most trending items."""
    heat = view.derived(heat_of)
    edge = np.partition(heat, -_HOT_ITEMS)[-_HOT_ITEMS] if len(heat) > _HOT_ITEMS else 0
    return np.flatnonzero(heat > edge)


def _columns(candidates: Candidates) -> tuple[Indexes, Indexes]:
    """Each candidate's column, and the indexes of the candidates that have none."""
    items = candidates.context.shared(Related).items
    if candidates.view.is_narrow:
        return candidates.items, items[:0]
    columns = items.searchsorted(candidates.items).clip(max=len(items) - 1)
    return columns, np.flatnonzero(items[columns] != candidates.items)


def _rows(view: View, own: ItemNumbers, liked: int) -> tuple[ItemNumbers, Cells, Cells]:
    """Some items; and over them, the pair rows of the `own` items and the sequence rows of the first `liked`.

    In a small catalogue they are all items. In a large one they are the hot ones and those in the rows' shortlists.
    """
    if view.is_narrow:
        return np.arange(len(view.items)), view.matrix(Table.PAIRS, own), view.matrix(Table.SEQUENCES, own[:liked])
    pairs = view.rows(Table.PAIRS, own, short=True)
    sequences = view.rows(Table.SEQUENCES, own[:liked], short=True)
    wanted = [pairs.columns, sequences.columns, own, view.nearly_fresh(hot_items), np.zeros(1, np.intp)]
    items, columns = view.kept(Renumberer).renumber(wanted, len(view.items))
    matrices = []
    for table, rows, own_columns in (Table.PAIRS, pairs, columns[0]), (Table.SEQUENCES, sequences, columns[1]):
        matrix = np.zeros((len(rows), len(items)), np.uint64)
        matrix.ravel()[own_columns + rows.row_of_cell * len(items)] = rows.cells * (strength(table, rows.cells) > 0)
        matrices.append(matrix)
    return items, matrices[0], matrices[1]


def _halves(cells: Cells) -> tuple[Floats, Floats]:
    low, high = unpack(cells.ravel())
    return low.astype(np.float32).reshape(cells.shape), high.astype(np.float32).reshape(cells.shape)


def _roots_of_raters(view: View) -> Floats:
    return np.sqrt(totals_of(view).raters.clip(1).astype(np.float32))
