"""The rows of the user's recent items, from which `auto`'s personal signals are summed."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import Self

import numpy as np

from stream_recs.arrays import Array, Floats, Indexes, Integers, ItemNumbers, Scores
from stream_recs.arrays.grouping import largest, renumbered, weighted_sum
from stream_recs.arrays.kernels import kernel
from stream_recs.model.relations import Relation, dense_sums, sparse_sums
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Rows
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, TableRow, in_columns, leads
from stream_recs.read.history import History, Weighting
from stream_recs.read.statistics import all_items, best_indexes, trends_of
from stream_recs.read.totals import totals_of
from stream_recs.store.views.lagging import nearly_fresh
from stream_recs.store.views.view import View

_HOT_ITEMS = 300
_HOTNESS = {Trend.MINUTES: 4, Trend.HOURS: 1, Trend.DAY: 1 / 2, Trend.WEEKS: 1 / 8}
_CREDITED_ENTRIES = 3


class Sum(IntEnum):
    """The sums over the rows of the user's items. They are worked out in one pass."""

    NEAR = 0
    NEAR_NOW = 1
    PASSED = 2
    TOGETHER = 3
    TOGETHER_NOW = 4
    IN_FAVOUR = 5
    AGAINST = 6


_SUMS = {
    Sum.NEAR: (Relation.ROOT_NEARNESS, Weighting.RECENCY),
    Sum.NEAR_NOW: (Relation.NEARNESS, Weighting.IMMEDIACY),
    Sum.PASSED: (Relation.STEPS, Weighting.PASSED),
    Sum.TOGETHER: (Relation.COSINE, Weighting.RECENCY),
    Sum.TOGETHER_NOW: (Relation.COSINE, Weighting.IMMEDIACY),
    Sum.IN_FAVOUR: (Relation.COSINE, Weighting.IN_FAVOUR),
    Sum.AGAINST: (Relation.COSINE, Weighting.AGAINST),
}
_RELATIONS, _WEIGHTINGS = np.array(list(_SUMS.values()), np.int64).T.copy()
# The first sums give signals as ln(1 + sum / floor). Where this has 0, the floor is a tenth of the highest unseen sum.
_FLOORS = np.array([0, 0.02, 1, 0, 0.02], np.float32)


class Related:
    """The rows of the user's chosen entries, with a column for each of `items`.

    In a small catalogue those are all items. In a large one they are the hot ones and those in the rows' shortlists.
    """

    def __init__(self, context: Context) -> None:
        view = context.view
        history = context.shared(History)
        own = history.items
        hot = nearly_fresh(view, hot_items)
        self._sums: Callable[..., Floats]
        self._rows: tuple[Array, ...]
        self._column_of: Indexes | None = None  # by item number, unless the two are the same
        if view.is_narrow:
            self.items = view.derived(all_items)
            rows = (*view.dense_rows(Table.PAIRS, own), *view.dense_rows(Table.SEQUENCES, own))
            self._rows = (own, view.derived(_roots), *rows)
            self._sums = dense_sums.run
            self.hot = hot
            seen = context.ratings.item
        else:
            both = Rows.stack(
                view.each_row(Table.PAIRS, own, short=True) + view.each_row(Table.SEQUENCES, own, short=True)
            )
            wanted = np.concatenate([both.columns, own, hot], dtype=np.int32)
            self.items, self._column_of = renumbered(wanted, len(view.items))
            columns = self._column_of.take(both.columns)
            self._rows = (self.columns_of(own), _roots(view, self.items), both.starts, columns, both.cells)
            self._sums = sparse_sums.run
            self.hot = self.columns_of(hot)
            seen = self.columns_of(context.ratings.item)
            seen = seen[seen >= 0]
        self.sums = self.summed(_RELATIONS, history.weights.take(_WEIGHTINGS, axis=0))  # a row for each `Sum`
        self.values = _against_floors(self.sums, _FLOORS, seen)  # a row for each that has a floor
        np.log(self.values, self.values)

    def summed(self, relations: Integers, weights: Floats) -> Floats:
        """For each relation and each of `items`, its sum over the first entries, by that relation's row of weights."""
        return self._sums(relations, weights, *self._rows)

    def columns_of(self, items: ItemNumbers) -> Indexes:
        """-1 for an item that is not among the related ones."""
        return items if self._column_of is None else self._column_of.take(items).astype(np.intp)


@kernel("float32[:,:] float32[:] int64[:]")
def _against_floors(sums: Floats, floors: Floats, seen: Indexes) -> Floats:
    ratios = np.empty((len(floors), sums.shape[1]), np.float32)
    for row in range(len(floors)):
        if floors[row]:
            np.divide(sums[row], floors[row], ratios[row])
        else:
            of_unseen = sums[row].copy()
            of_unseen[seen] = 0
            highest = np.float32(max(largest(of_unseen), 1e-20))
            np.multiply(np.minimum(sums[row], highest), np.float32(10) / highest, ratios[row])
    return ratios + np.float32(1)


def shared_users(context: Context) -> Scores:
    """For each of the related items, how many users it shares with those that the user likes."""
    together: Scores = context.shared(Related).sums[Sum.TOGETHER]
    return together


class Personal(TableRow):
    """The values of the signal that one of the first sums gives."""

    def __init__(self, which: Sum) -> None:
        self.which = which

    @classmethod
    def table_of(cls, members: tuple[Self, ...], candidates: Candidates) -> tuple[Floats, Indexes, Indexes]:
        related = candidates.context.shared(Related)
        return related.values, _rows_of(members), related.columns_of(candidates.items)

    def parts(self, candidates: Candidates, indexes: Indexes) -> Parts:
        """For a sum over the liked entries."""
        history = candidates.context.shared(History)
        relation, weighting = _SUMS[self.which]
        weights = np.diag(history.weights[weighting, : len(history.liked)])
        terms = candidates.context.shared(Related).summed(np.full(len(weights), relation, np.int64), weights)
        amounts = leads(of_candidates(candidates, terms))[:, indexes].T
        return shared_out(history.liked, amounts, leads(self(candidates))[indexes])


@cache
def _rows_of(members: Sequence[Personal]) -> Indexes:
    return np.array([member.which for member in members], np.int64)


def personal_signal(name: str, which: Sum, starting_weight: Mapping[str, float]) -> Signal:
    values = Personal(which)
    return Signal(name, values, parts=values.parts, starting_weight=starting_weight)


def shared_out(entries: Indexes, amounts: Floats, values: Scores) -> Parts:
    """Shares each item's value among the few entries with the largest amounts in its row, which stand for the rest."""
    least = np.sort(amounts, axis=1)[:, -_CREDITED_ENTRIES:][:, :1]
    amounts = np.where(amounts >= least, amounts, 0)
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-30)
    return Parts(entries.tolist(), shares * values[:, None])


def of_candidates(candidates: Candidates, values: Floats) -> Floats:
    """From a value or a column for each of the related items, one for each candidate: 0 for an unrelated one."""
    return in_columns(values, candidates.context.shared(Related).columns_of(candidates.items), candidates.view)


def hot_items(view: View) -> ItemNumbers:
    """The items that are candidates for everyone: the trending ones, then the popular."""
    heat = weighted_sum(view.derived(trends_of)[list(_HOTNESS)], np.array(list(_HOTNESS.values())))
    heat += totals_of(view).fans / 1000
    items = np.flatnonzero(heat > 0)
    return items[best_indexes(view, items, heat[items], _HOT_ITEMS)]


def _roots(view: View, items: ItemNumbers | None = None) -> Floats:
    raters = totals_of(view).raters
    return np.sqrt(np.maximum(raters if items is None else raters[items], 1, dtype=np.float32, casting="unsafe"))
