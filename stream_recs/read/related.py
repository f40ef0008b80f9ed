"""The rows of the user's recent items, from which `auto`'s personal signals are summed."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Cells, Floats, Indexes, ItemNumbers, Scores
from stream_recs.arrays.buffers import Renumberer
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import WHOLE
from stream_recs.model.tables.shortlists import strength
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.trends import Trend
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts, Signal, leads
from stream_recs.read.history import History
from stream_recs.read.statistics import best_indexes, trends_of
from stream_recs.read.totals import totals_of
from stream_recs.store.views.view import View

_HOT_ITEMS = 300
_HOTNESS = {Trend.MINUTES: 4, Trend.HOURS: 1, Trend.DAY: 1 / 2, Trend.WEEKS: 1 / 8}
_COSINE_SHRINKAGE = 5
_CREDITED_ENTRIES = 3


class Related:
    """Matrices with a row for each of the user's recent items, liked ones first, and a column for each of `items`."""

    def __init__(self, context: Context) -> None:
        view = context.view
        history = context.shared(History)
        liked = history.liked
        own_items = context.ratings.item[np.append(liked, history.disliked)]
        hot = view.nearly_fresh(hot_items)
        self.items, pairs, sequences = _rows(view, own_items, hot)
        self.hot = _columns_of(view, self.items, hot)[0]
        self.seen = _columns_of(view, self.items, context.ratings.item)[0]
        roots = np.sqrt(totals_of(view).raters.take(self.items).clip(1).astype(np.float32))
        own_columns = self.items.searchsorted(own_items)
        expected = np.outer(roots[own_columns], roots)

        # The squared cosine of each pair's users, shrunk.
        self.cosines = unpack(pairs.ravel())[0].astype(np.float32).reshape(pairs.shape)
        self.cosines[np.arange(len(own_items)), own_columns] = 0
        self.cosines /= expected + _COSINE_SHRINKAGE
        self.cosines *= self.cosines
        # The steps between the two in users' sequences; and for liked items, the same against their popularity.
        after, before = unpack(sequences.ravel())
        self.steps = (after + before).astype(np.float32).reshape(sequences.shape)
        self.steps *= 1 / WHOLE
        self.nearness = self.steps[: len(liked)] / expected[: len(liked)]

        # What each liked item counts for: over its recent history, and within this visit.
        self.recency = history.lately[liked] * np.minimum(history.stars[liked] - 2.6, 0.8)
        self.immediacy = 1 / np.arange(1, np.count_nonzero(history.is_in_visit[liked]) + 1) ** 2


class Terms(NamedTuple):
    """A weighted sum of rows, one for each of the user's latest liked items."""

    rows: Floats
    weights: Floats


def personal_signal(
    name: str,
    terms_of: Callable[[Related], Terms],
    starting_weight: Mapping[str, float],
    floor: float | None = None,
) -> Signal:
    """Its values are ln(1 + sum / floor). By default, the floor is a tenth of the highest sum of an unseen item."""

    def terms(context: Context) -> Terms:
        return terms_of(context.shared(Related))

    def every_value(context: Context) -> Scores:
        rows, weights = context.shared(terms)
        sums = weighted_sum(rows, weights)
        if floor:
            sums /= floor
            return np.log1p(sums)
        of_unseen = sums.copy()
        of_unseen[context.shared(Related).seen] = 0
        highest = max(float(of_unseen.max(initial=0)), 1e-20)
        return np.log1p(np.minimum(sums, highest) * (10 / highest))

    def values(candidates: Candidates) -> Scores:
        return of_candidates(candidates, candidates.context.shared(every_value))

    def parts(candidates: Candidates, indexes: Indexes) -> Parts:
        rows, weights = candidates.context.shared(terms)
        amounts = leads(of_candidates(candidates, rows))[:, indexes].T * weights
        entries = candidates.context.shared(History).liked[: len(rows)]
        return shared_out(entries, amounts, leads(values(candidates))[indexes])

    return Signal(name, values, parts=parts, starting_weight=starting_weight)


def shared_out(entries: Indexes, amounts: Floats, values: Scores) -> Parts:
    """Shares each item's value among the few entries with the largest amounts in its row, which stand for the rest."""
    least = np.sort(amounts, axis=1)[:, -_CREDITED_ENTRIES:][:, :1]
    amounts = np.where(amounts >= least, amounts, 0)
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-30)
    return Parts(entries.tolist(), shares * values[:, None])


def of_candidates(candidates: Candidates, values: Floats) -> Floats:
    """From a value or a column for each of the related items, one for each candidate: 0 for an unrelated one."""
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
    return _columns_of(candidates.view, candidates.context.shared(Related).items, candidates.items)


def _columns_of(view: View, related: ItemNumbers, items: ItemNumbers) -> tuple[Indexes, Indexes]:
    """The columns of the items that are among the related ones, and the indexes of the others."""
    if view.is_narrow:
        return items, items[:0]
    columns = related.searchsorted(items).clip(max=len(related) - 1)
    is_related = related[columns] == items
    return columns[is_related], np.flatnonzero(~is_related)


def _rows(view: View, own: ItemNumbers, hot: ItemNumbers) -> tuple[ItemNumbers, Cells, Cells]:
    """Some items; and over them, the pair rows and the sequence rows of the `own` items.

    In a small catalogue they are all items. In a large one they are the hot ones and those in the rows' shortlists.
    """
    if view.is_narrow:
        return np.arange(len(view.items)), view.matrix(Table.PAIRS, own), view.matrix(Table.SEQUENCES, own)
    pairs = view.rows(Table.PAIRS, own, short=True)
    sequences = view.rows(Table.SEQUENCES, own, short=True)
    wanted = [pairs.columns, sequences.columns, own, hot, np.zeros(1, np.intp)]
    items, columns = view.kept(Renumberer).renumber(wanted, len(view.items))
    matrices = []
    for table, rows, own_columns in (Table.PAIRS, pairs, columns[0]), (Table.SEQUENCES, sequences, columns[1]):
        matrix = np.zeros((len(rows), len(items)), np.uint64)
        matrix.ravel()[own_columns + rows.row_of_cell * len(items)] = rows.cells * (strength(table, rows.cells) > 0)
        matrices.append(matrix)
    return items, matrices[0], matrices[1]
