"""The signals that `auto` blends, for one user and every item, read from the live tables."""

from enum import IntEnum

import numpy as np

from stream_recs.arrays import Array
from stream_recs.events.times import SECOND
from stream_recs.model.facts import OCCASION
from stream_recs.model.ratings import NEUTRAL, SCALE, Ratings
from stream_recs.model.sequences import WHOLE
from stream_recs.model.sparse import Rows, unpack
from stream_recs.model.tables import Table
from stream_recs.model.totals import Total
from stream_recs.store.view import View
from stream_recs.strategies.base import totals
from stream_recs.strategies.trending import clock_of, trends_of

RECENT_ITEMS = 30
_LEADING_ITEMS = 10
_EARLIER_VISIT = 0.5  # what an item counts for, once the visit that it was part of is over
_FLOOR = 0.1  # a personal signal is ln(1 + value / (this * its highest value among unseen items))
_COSINE_SHRINKAGE = 5
_PREDICTION_SHRINKAGE = 5
Float = np.float32


class Signal(IntEnum):
    # From the items that the user has liked lately:
    TOGETHER = 0  # cosine of Slope One's counts, squared; the latest items count most
    TASTE = 1  # the same, with all of them counting alike
    NEAR = 2  # within a few steps of them in others' sequences
    NEXT = 3  # came after them
    BEFORE = 4
    NEXT_TO_LAST = 5  # came after the last one
    BEFORE_LAST = 6
    # From all recent items:
    PREDICTED = 7  # Slope One's prediction, less the user's mean
    # The same for everyone; the first five are in the order of `Trend`:
    MINUTES = 8
    HOURS = 9
    DAY = 10
    WEEKS = 11
    SHOWN = 12
    FANS = 13
    NEW = 14


PERSONAL = Signal.PREDICTED  # how many signals come from liked items
STATE_SIZE = 4


class Signals:
    def __init__(self, view: View, ratings: Ratings) -> None:
        self._width = len(view.items)
        recent = ratings.in_time_order()[: -RECENT_ITEMS - 1 : -1]
        items, rating, time = ratings.item[recent], ratings.rating[recent], ratings.time[recent]
        liked = rating >= NEUTRAL
        self.likes_something = bool(liked.any())
        roots = view.derived(_root_counts)
        in_visit = time > time.max(initial=0) - OCCASION
        recency = np.where(in_visit, 1, _EARLIER_VISIT) / np.maximum(np.cumsum(liked), 1)

        self._parts: dict[int, _Part] = {}
        self.values = np.zeros((len(Signal), self._width), Float)
        self.values[Signal.MINUTES :] = view.derived(_shared_signals)
        self._from_pairs(view.rows(Table.PAIRS, items), recent, items, rating, recency, roots)
        self._from_sequences(
            view.rows(Table.SEQUENCES, items[liked]), recent[liked], items[liked], recency[liked], roots
        )

        personal = self.values[:PERSONAL]
        self.related = personal[Signal.TASTE] > 0
        own, personal[:, ratings.item] = personal[:, ratings.item], 0
        highest = personal.max(axis=1, keepdims=True, initial=1e-20)
        personal[:, ratings.item] = np.minimum(own, highest)
        personal *= 1 / (_FLOOR * highest)
        np.log1p(personal, out=personal)

        minutes_away = max(view.derived(clock_of) - int(time.max(initial=0)), 0) / (60 * SECOND)
        rarity = 1 / roots[items[liked][0]] if self.likes_something else 1
        self.state = np.array([1, np.log1p(minutes_away) / 16, 0.5 / np.sqrt(max(len(ratings), 1)), 0.5 * rarity])

    def shares(self, signal: int, item: int) -> dict[int, float]:
        """How much of a personal signal's value for the item comes from each entry of the user's ratings."""
        return self._parts[signal].shares(item)

    def _from_pairs(
        self, rows: Rows, entries: Array, items: Array, rating: Array, recency: Array, roots: Array
    ) -> None:
        count, sums = unpack(rows.cells)
        columns, lengths = rows.columns.astype(np.intp), rows.lengths
        count = np.where(columns == np.repeat(items, lengths), 0, count).astype(float)
        cosine = count / (np.repeat(roots[items], lengths) * roots[columns] + _COSINE_SHRINKAGE)
        cosine *= cosine
        liked = rating >= NEUTRAL
        self._add(Signal.TOGETHER, _Part(entries, lengths, columns, cosine, recency * liked))
        self._add(Signal.TASTE, _Part(entries, lengths, columns, cosine, 1.0 * liked))

        self.disliked = np.zeros(self._width)
        if not liked.all():
            strength = np.maximum(NEUTRAL - rating, 0) / SCALE / np.arange(1, len(rating) + 1)
            closeness = _Part(entries, lengths, columns, cosine, strength).total(self._width)
            self.disliked = closeness / max(closeness.max(), self.values[Signal.TOGETHER].max(), 1e-20)
        if len(rating):
            above_mean = count * np.repeat(rating - rating.mean(), lengths) - sums
            support = np.bincount(columns, count, self._width) + _PREDICTION_SHRINKAGE
            self.values[Signal.PREDICTED] = np.bincount(columns, above_mean, self._width) / (SCALE * support)

    def _from_sequences(self, rows: Rows, entries: Array, items: Array, recency: Array, roots: Array) -> None:
        after, before = unpack(rows.cells)
        columns, lengths = rows.columns.astype(np.intp), rows.lengths
        near = np.sqrt((after + before) / roots[columns])
        self._add(Signal.NEAR, _Part(entries, lengths, columns, near, np.sqrt(recency / roots[items])))
        weight = recency / (WHOLE * (roots[items] ** 2 + 2))
        for first, count in ((Signal.NEXT, _LEADING_ITEMS), (Signal.NEXT_TO_LAST, 1)):
            cells = slice(rows.starts[min(count, len(rows))])
            for signal, steps in enumerate((after, before), first):
                self._add(signal, _Part(entries[:count], lengths[:count], columns[cells], steps[cells], weight[:count]))

    def _add(self, signal: int, part: "_Part") -> None:
        self._parts[signal], self.values[signal] = part, part.total(self._width)


class _Part:
    """A weighted sum of rows, one for each of some entries of the user's ratings."""

    def __init__(self, entries: Array, lengths: Array, columns: Array, values: Array, weights: Array) -> None:
        self._entries, self._lengths, self._columns = entries, lengths, columns
        self._amounts = values * np.repeat(weights, lengths)

    def total(self, width: int) -> Array:
        return np.bincount(self._columns, self._amounts, width)

    def shares(self, item: int) -> dict[int, float]:
        cells = np.flatnonzero((self._columns == item) & (self._amounts > 0))
        entries = self._entries[np.cumsum(self._lengths).searchsorted(cells, "right")]
        return dict(zip(entries.tolist(), (self._amounts[cells] / self._amounts[cells].sum()).tolist(), strict=True))


def _root_counts(view: View) -> Array:
    raters, _ = totals(view, Total.RATED)
    return np.sqrt(np.maximum(raters, 1))


def _shared_signals(view: View) -> Array:
    """Each is 0 for an item that has none of it."""
    _, fans = totals(view, Total.SEEN)
    later_items = np.arange(len(fans), 0, -1, dtype=Float)
    counts = np.vstack([view.derived(trends_of), fans], dtype=Float, casting="unsafe")
    return np.vstack([np.log1p(counts / Float(_FLOOR)), np.log(len(fans) / later_items)])
