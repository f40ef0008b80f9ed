"""The signals that `auto` blends, from the live tables: for one user, and the items related to theirs or hot."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from stream_recs.arrays import Array, Compactor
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
    """Each array has a place for each of `items`."""

    def __init__(self, view: View, ratings: Ratings, hot: Array) -> None:
        recent = ratings.in_time_order()[: -RECENT_ITEMS - 1 : -1]
        own, rating, time = ratings.item[recent], ratings.rating[recent], ratings.time[recent]
        liked = rating >= NEUTRAL
        self.likes_something = bool(liked.any())
        in_visit = time > time.max(initial=0) - OCCASION
        recency = np.where(in_visit, 1, _EARLIER_VISIT) / np.maximum(np.cumsum(liked), 1)

        pairs, sequences = view.rows(Table.PAIRS, own, short=True), view.rows(Table.SEQUENCES, own[liked], short=True)
        columns = [pairs.columns, sequences.columns, hot, own, ratings.item]
        self.items, (pair_places, sequence_places, hot, own, seen) = view.kept(Compactor).compact(
            columns, len(view.items)
        )
        roots, self._width = (
            np.sqrt(np.maximum(totals(view, Total.RATED)[0][self.items], 1), dtype=Float),
            len(self.items),
        )

        self._parts: dict[int, _Part] = {}
        self.values = np.zeros((len(Signal), self._width), Float)
        self.values[Signal.MINUTES :] = _shared_signals(view, self.items)
        self._from_pairs(replace(pairs, columns=pair_places), recent, own, rating, recency, roots)
        self._from_sequences(
            replace(sequences, columns=sequence_places), recent[liked], own[liked], recency[liked], roots
        )

        personal = self.values[:PERSONAL]
        self.related = (personal[Signal.TASTE] > 0) | (personal[Signal.NEAR] > 0)
        self.related[hot] = True
        of_seen, personal[:, seen] = personal[:, seen], 0
        highest = personal.max(axis=1, keepdims=True, initial=1e-20)
        personal[:, seen] = np.minimum(of_seen, highest)
        personal *= 1 / (_FLOOR * highest)
        np.log1p(personal, out=personal)

        minutes_away = max(view.derived(clock_of) - int(time.max(initial=0)), 0) / (60 * SECOND)
        rarity = 1 / roots[own[liked][0]] if self.likes_something else 1
        self.state = np.array([1, np.log1p(minutes_away) / 16, 0.5 / np.sqrt(max(len(ratings), 1)), 0.5 * rarity])

    def shares(self, signal: int, place: int) -> dict[int, float]:
        """How much of a personal signal's value at a place comes from each entry of the user's ratings."""
        return self._parts[signal].shares(place)

    def _from_pairs(self, rows: Rows, entries: Array, own: Array, rating: Array, recency: Array, roots: Array) -> None:
        count, sums = unpack(rows.cells)
        columns, lengths = rows.columns, rows.lengths
        counted = (columns != np.repeat(own, lengths)) & (count > 0)
        count = count.astype(Float) * counted
        cosine = count / (np.repeat(roots[own], lengths) * roots[columns] + _COSINE_SHRINKAGE)
        cosine *= cosine
        liked = rating >= NEUTRAL
        self._add(Signal.TOGETHER, _Part(entries, rows, cosine, recency * liked))
        self._add(Signal.TASTE, _Part(entries, rows, cosine, 1.0 * liked))

        self.disliked: Array = np.zeros(self._width, Float)
        if not liked.all():
            strength = np.maximum(NEUTRAL - rating, 0) / SCALE / np.arange(1, len(rating) + 1)
            closeness = _Part(entries, rows, cosine, strength).total(self._width)
            self.disliked = closeness / max(closeness.max(), self.values[Signal.TOGETHER].max(), 1e-20)
        if len(rating):
            above_mean = count * np.repeat(rating - rating.mean(), lengths) - sums * counted
            support = np.bincount(columns, count, self._width) + _PREDICTION_SHRINKAGE
            self.values[Signal.PREDICTED] = np.bincount(columns, above_mean, self._width) / (SCALE * support)

    def _from_sequences(self, rows: Rows, entries: Array, own: Array, recency: Array, roots: Array) -> None:
        after, before = (np.maximum(lane, 0).astype(Float) for lane in unpack(rows.cells))
        near = np.sqrt((after + before) / roots[rows.columns])
        self._add(Signal.NEAR, _Part(entries, rows, near, np.sqrt(recency / roots[own])))
        weight = recency / (WHOLE * (roots[own] ** 2 + 2))
        for first, count in ((Signal.NEXT, _LEADING_ITEMS), (Signal.NEXT_TO_LAST, 1)):
            leading = rows.part(0, min(count, len(rows)))
            for signal, steps in enumerate((after, before), first):
                self._add(signal, _Part(entries[:count], leading, steps[: len(leading.cells)], weight[:count]))

    def _add(self, signal: int, part: "_Part") -> None:
        self._parts[signal], self.values[signal] = part, part.total(self._width)


class _Part:
    """A weighted sum of rows, one for each of some entries of the user's ratings."""

    def __init__(self, entries: Array, rows: Rows, values: Array, weights: Array) -> None:
        self._entries, self._rows = entries, rows
        self._amounts = values * np.repeat(weights, rows.lengths)

    def total(self, width: int) -> Array:
        return np.bincount(self._rows.columns, self._amounts, width)

    def shares(self, place: int) -> dict[int, float]:
        cells = np.flatnonzero((self._rows.columns == place) & (self._amounts > 0))
        entries = self._entries[self._rows.starts.searchsorted(cells, "right") - 1]
        return dict(zip(entries.tolist(), (self._amounts[cells] / self._amounts[cells].sum()).tolist(), strict=True))


def _shared_signals(view: View, items: Array) -> Array:
    """Each is 0 for an item that has none of it."""
    counts = np.vstack([trends_of(view, items), totals(view, Total.SEEN)[1][items]], dtype=Float, casting="unsafe")
    return np.vstack(
        [np.log1p(counts / Float(_FLOOR)), np.log(len(view.items) / (len(view.items) - items.astype(Float)))]
    )
