"""The rows of the user's recent items, from which `auto`'s personal signals are summed."""

from collections.abc import Callable, Mapping

import numpy as np

from stream_recs.arrays import Array, Floats, Indexes, ItemNumbers, Scores
from stream_recs.arrays.grouping import renumbered, weighted_sum
from stream_recs.arrays.kernels import kernel
from stream_recs.model.relations import Relation, dense_sum, sparse_sum
from stream_recs.model.tables.shortlists import SHORTLISTED
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, leads
from stream_recs.read.history import History
from stream_recs.read.statistics import all_items, best_indexes, trends_of
from stream_recs.read.totals import totals_of
from stream_recs.store.views.lagging import nearly_fresh
from stream_recs.store.views.view import View

_HOT_ITEMS = 300
_HOTNESS = {Trend.MINUTES: 4, Trend.HOURS: 1, Trend.DAY: 1 / 2, Trend.WEEKS: 1 / 8}
_CREDITED_ENTRIES = 3
_NO_INDEXES = np.empty(0, np.intp)


class Related:
    """The rows of the user's chosen entries, with a column for each of `items`.

    In a small catalogue those are all items. In a large one they are the hot ones and those in the rows' shortlists.
    """

    def __init__(self, context: Context) -> None:
        view = context.view
        own = context.ratings.item.take(context.shared(History).entries)
        hot = nearly_fresh(view, hot_items)
        self._sum: Callable[..., Scores]
        self._rows: list[tuple[Array, ...]]  # those of the pair table, and those of the sequences
        if view.is_narrow:
            self.items = view.derived(all_items)
            self._rows = [view.dense_rows(table, own) for table in SHORTLISTED]
            self._sum = dense_sum.run
            self._roots = view.derived(_roots)
        else:
            tables = [view.rows(table, own, short=True) for table in SHORTLISTED]
            wanted = [*(rows.columns for rows in tables), own, hot]
            self.items, columns = renumbered(np.concatenate(wanted, dtype=np.int32), len(view.items))
            parts = np.split(columns, np.cumsum([len(rows.columns) for rows in tables]))
            self._rows = [(rows.starts, part, rows.cells) for rows, part in zip(tables, parts, strict=False)]
            self._sum = sparse_sum.run
            self._roots = _roots(view, self.items)
        self._own = _columns_of(view, self.items, own)[0]
        self.hot = _columns_of(view, self.items, hot)[0]
        self.seen = _columns_of(view, self.items, context.ratings.item)[0]

    def sum(self, relation: Relation, weights: Floats) -> Scores:
        """For each of `items`, the sum of its relation to each of the first entries, times that entry's weight."""
        return self._sum(relation.value, *self._rows[relation is not Relation.COSINE], self._own, self._roots, weights)


def shared_users(context: Context) -> Scores:
    """For each of the related items, how many users it shares with those that the user likes."""
    return context.shared(Related).sum(Relation.COSINE, context.shared(History).recency)


def personal_signal(
    name: str,
    relation: Relation,
    weights_of: Callable[[History], Floats],
    starting_weight: Mapping[str, float],
    floor: float | None = None,
    sums_of: Callable[[Context], Scores] | None = None,
) -> Signal:
    """Its values are ln(1 + sum / floor). By default, the floor is a tenth of the highest sum of an unseen item.

    `weights_of` gives a weight for each of the first liked entries, and `sums_of` the sums if others share them.
    """

    def every_value(context: Context) -> Scores:
        related = context.shared(Related)
        sums = context.shared(sums_of) if sums_of else related.sum(relation, weights_of(context.shared(History)))
        return np.log(1 + sums / floor if floor else _against_highest(sums, related.seen))

    def values(candidates: Candidates) -> Scores:
        return of_candidates(candidates, candidates.context.shared(every_value))

    def parts(candidates: Candidates, indexes: Indexes) -> Parts:
        history = candidates.context.shared(History)
        related = candidates.context.shared(Related)
        terms = [related.sum(relation, weights) for weights in np.diag(weights_of(history))]
        amounts = leads(of_candidates(candidates, np.reshape(terms, (-1, len(related.items)))))[:, indexes].T
        return shared_out(history.liked[: len(terms)], amounts, leads(values(candidates))[indexes])

    return Signal(name, values, parts=parts, starting_weight=starting_weight)


@kernel("float32[:] int64[:]")
def _against_highest(sums: Scores, seen: Indexes) -> Scores:
    """From 1, to 11 for the highest sum of an unseen item."""
    of_unseen = sums.copy()
    of_unseen[seen] = 0
    highest = np.float32(max(of_unseen.max(), 1e-20) if len(sums) else 1)
    return np.float32(1) + np.minimum(sums, highest) * (np.float32(10) / highest)


def shared_out(entries: Indexes, amounts: Floats, values: Scores) -> Parts:
    """Shares each item's value among the few entries with the largest amounts in its row, which stand for the rest."""
    least = np.sort(amounts, axis=1)[:, -_CREDITED_ENTRIES:][:, :1]
    amounts = np.where(amounts >= least, amounts, 0)
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-30)
    return Parts(entries.tolist(), shares * values[:, None])


def of_candidates(candidates: Candidates, values: Floats) -> Floats:
    """From a value or a column for each of the related items, one for each candidate: 0 for an unrelated one."""
    if len(candidates.view.items) == values.shape[-1]:
        return values.take(candidates.items, axis=-1)
    columns, unrelated = candidates.shared(_columns)
    found = values.take(columns, axis=-1)
    if len(unrelated):
        return np.insert(found, unrelated - np.arange(len(unrelated)), 0, axis=-1)
    return found


def hot_items(view: View) -> ItemNumbers:
    """The items that are candidates for everyone: the trending ones, then the popular."""
    heat = weighted_sum(view.derived(trends_of)[list(_HOTNESS)], np.array(list(_HOTNESS.values())))
    heat += totals_of(view).fans / 1000
    items = np.flatnonzero(heat > 0)
    return items[best_indexes(view, items, heat[items], _HOT_ITEMS)]


def _columns(candidates: Candidates) -> tuple[Indexes, Indexes]:
    related = candidates.context.shared(Related).items
    if candidates.items is related:
        return np.arange(len(related)), _NO_INDEXES
    return _columns_of(candidates.view, related, candidates.items)


def _columns_of(view: View, related: ItemNumbers, items: ItemNumbers) -> tuple[Indexes, Indexes]:
    """The columns of the items that are among the related ones, and the indexes of the others."""
    if view.is_narrow:
        return items, _NO_INDEXES
    if not len(related):
        return _NO_INDEXES, np.arange(len(items))
    columns = np.minimum(related.searchsorted(items), len(related) - 1)
    is_related = related.take(columns) == items
    return columns[is_related], np.flatnonzero(~is_related)


def _roots(view: View, items: ItemNumbers | None = None) -> Floats:
    raters = totals_of(view).raters
    return np.sqrt(np.maximum(raters if items is None else raters[items], 1, dtype=np.float32, casting="unsafe"))
