"""The signals that `auto` blends, from the live tables: for one user, and the items related to theirs or hot."""

import math
from enum import IntEnum
from functools import cached_property

import numpy as np

from stream_recs.api.events.times import SECOND
from stream_recs.arrays import Array
from stream_recs.arrays.buffers import Renumberer
from stream_recs.arrays.grouping import weighted_sum
from stream_recs.model.facts import OCCASION
from stream_recs.model.ratings import NEUTRAL, SCALE, Ratings
from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import WHOLE
from stream_recs.model.tables.shortlists import strength
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.totals import Total
from stream_recs.read.strategies.base import totals
from stream_recs.read.strategies.trending import clock_of, trends_of
from stream_recs.store.views.view import View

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
        is_liked = ratings.rating[recent] >= NEUTRAL
        last_seen = int(ratings.time[recent[0]]) if len(recent) else 0
        self.liked = recent[is_liked]
        disliked = (~is_liked).nonzero()[0]
        self.likes_something = bool(len(self.liked))
        likes = len(self.liked)
        in_visit = ratings.time[self.liked] > last_seen - OCCASION
        recency = np.where(in_visit, 1, _EARLIER_VISIT) / np.arange(1, likes + 1)

        entries = np.concatenate([self.liked, recent[disliked]])  # so that each kind's rows are a slice
        items = ratings.item[entries]
        rating = ratings.rating[entries]
        self.items, pairs, sequences, (hot, own, seen) = _cells(view, items, items[:likes], [hot, items, ratings.item])
        self.values = np.zeros((len(Signal), len(self.items)), Float)
        self.values[Signal.MINUTES :], roots = view.derived(_SharedSignals).of(self.items)
        self._parts: dict[int, tuple[Array, Array]] = {}

        count, sums = _halves(pairs)
        count[np.arange(len(own)), own] = 0
        self._from_slope_one(count, sums, rating)
        self._from_cosines(count, roots, roots[own], recency, (NEUTRAL - rating[likes:]) / SCALE / (disliked + 1))
        self._from_sequences(*_halves(sequences), roots, roots[own[:likes]], recency)

        personal = self.values[:PERSONAL]
        self.related = personal[Signal.TASTE] + personal[Signal.NEAR] > 0
        self.related[hot] = True
        of_seen = personal.take(seen, axis=1)
        personal[:, seen] = 0
        highest = personal.max(axis=1, keepdims=True, initial=1e-20)
        personal[:, seen] = np.minimum(of_seen, highest)
        personal *= 1 / (_FLOOR * highest)
        personal += 1
        np.log(personal, out=personal)

        minutes_away = max(view.derived(clock_of) - last_seen, 0) / (60 * SECOND)
        rarity = 1 / float(roots[own[0]]) if self.likes_something else 1
        self.state = np.array([1, math.log1p(minutes_away) / 16, 0.5 / math.sqrt(len(ratings) or 1), 0.5 * rarity])

    def shares(self, signal: int, indexes: Array) -> Array:
        """How much of a personal signal's value comes from each of the `liked` entries, in a row for each place."""
        rows, weights = self._parts[signal]
        parts = np.zeros((len(indexes), len(self.liked)))
        parts[:, : len(rows)] = rows[:, indexes].T * weights
        total = parts.sum(axis=1, keepdims=True)
        shares: Array = np.divide(parts, total, out=np.zeros_like(parts), where=total != 0)
        return shares

    def _from_slope_one(self, count: Array, sums: Array, rating: Array) -> None:
        above_mean = weighted_sum(count, rating - rating.sum() / (len(rating) or 1)) - sums.sum(axis=0)
        self.values[Signal.PREDICTED] = above_mean / (SCALE * (count.sum(axis=0) + _PREDICTION_SHRINKAGE))

    def _from_cosines(self, count: Array, roots: Array, own_roots: Array, recency: Array, distaste: Array) -> None:
        """The first rows are of liked items, with a `recency` each, and the others have a `distaste`."""
        cosine = np.einsum("i,j->ij", own_roots, roots)
        cosine += _COSINE_SHRINKAGE
        np.square(np.divide(count, cosine, out=cosine), out=cosine)
        self._add(Signal.TOGETHER, cosine[: len(recency)], recency)
        self._add(Signal.TASTE, cosine[: len(recency)], np.ones(len(recency), Float))
        self.disliked = weighted_sum(cosine[len(recency) :], distaste)
        if len(distaste):
            self.disliked /= max(self.disliked.max(), self.values[Signal.TOGETHER].max(), 1e-20)

    def _from_sequences(self, after: Array, before: Array, roots: Array, own_roots: Array, recency: Array) -> None:
        near = after + before
        self._add(Signal.NEAR, np.sqrt(near, out=near), np.sqrt(recency / own_roots))
        self.values[Signal.NEAR] /= np.sqrt(roots)
        weight = (recency / (WHOLE * (own_roots**2 + 2))).astype(Float)
        for first, count in ((Signal.NEXT, _LEADING_ITEMS), (Signal.NEXT_TO_LAST, 1)):
            for signal, steps in enumerate((after, before), first):
                self._add(signal, steps[:count], weight[:count])

    def _add(self, signal: int, rows: Array, weights: Array) -> None:
        """The signal is a weighted sum of rows, one for each of the latest liked items."""
        self._parts[signal] = (rows, weights)
        self.values[signal] = weighted_sum(rows, weights)


def _cells(view: View, own: Array, liked: Array, others: list[Array]) -> tuple[Array, Array, Array, list[Array]]:
    """The items that matter; over them, the pair rows of `own` and the sequence rows of `liked`; and `others` as
    places among them. In a small catalogue they are all items, and in a large one those in the rows' shortlists.
    """
    if view.is_narrow:
        return np.arange(len(view.items)), view.matrix(Table.PAIRS, own), view.matrix(Table.SEQUENCES, liked), others
    wanted = ((Table.PAIRS, own), (Table.SEQUENCES, liked))
    found = [view.rows(table, rows, short=True) for table, rows in wanted]
    items, indexes = view.kept(Renumberer).renumber([*(rows.columns for rows in found), *others], len(view.items))
    pairs, sequences = (np.zeros((len(rows), len(items)), np.uint64) for rows in found)
    for cells, rows, index, (table, _) in zip((pairs, sequences), found, indexes, wanted, strict=False):
        sound = rows.cells * (strength(table, rows.cells) > 0)
        cells.ravel()[index + rows.row_of_cell * len(items)] = sound
    return items, pairs, sequences, indexes[len(found) :]


def _halves(cells: Array) -> tuple[Array, Array]:
    first, second = (half.astype(Float).reshape(cells.shape) for half in unpack(cells.ravel()))
    return first, second


class _SharedSignals:
    """For one commit. Once its queries have asked for as many items as there are, all are worked out and kept."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._asked = 0

    def of(self, items: Array) -> tuple[Array, Array]:
        """The items' signals, and the square root of each one's number of raters."""
        self._asked += len(items)
        if self._asked < len(self._view.items):
            found = self._of(items, trends_of(self._view, items))
        else:
            found = self._of_all if len(items) == len(self._view.items) else self._of_all.take(items, axis=1)
        return found[:-1], found[-1]

    @cached_property
    def _of_all(self) -> Array:
        return self._of(np.arange(len(self._view.items)), self._view.derived(trends_of))

    def _of(self, items: Array, trends: Array) -> Array:
        """The signals, each 0 for an item that has none of it; and then a row of the roots."""
        (raters, _) = totals(self._view, Total.RATED)
        (_, fans) = totals(self._view, Total.SEEN)
        counts = np.vstack([trends, fans.take(items)], dtype=Float, casting="unsafe")
        width = len(self._view.items)
        newness = np.log(width / (width - items), dtype=Float)
        roots = np.sqrt(raters.take(items).clip(1), dtype=Float)
        return np.vstack([np.log(1 + counts / _FLOOR), newness, roots])
