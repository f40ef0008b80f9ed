"""Estimates how much a user will like an item from how much they like the known items nearest to it by content.

A known item is one that has users. For an item j with nearest known items N, the weights w solve

    (K[N, N] + ridge · I) w = K[N, j]        where K is likeness squared

which is kernel ridge regression over a neighbourhood. Unlike a weighted mean, it does not count ten variants of one
product ten times. The weights are the same for every user, so they are worked out when first needed, and kept.
"""

from collections.abc import Iterable

import numpy as np

from stream_recs.arrays import ItemNumbers, Mask, Scores
from stream_recs.arrays.grouping import top_indexes
from stream_recs.model.content.index import ContentIndex
from stream_recs.model.content.terms import Content

NEIGHBOURS = 50
RIDGE = 0.5
_ROUNDING = 1e-5  # how far a likeness may differ when it is worked out from the other item's side


class ContentModel:
    """A content index with each item's neighbours and weights. Change the index only through this class."""

    def __init__(self) -> None:
        self.index = ContentIndex()
        self._known = np.zeros(0, np.bool_)
        self._allocate(0)

    def put(self, entries: Iterable[tuple[int, Content]], *, may_refit: bool = True) -> None:
        """Sets the whole content of some items, by item number. Give many at once where you have them."""
        refits = self.index.refits
        changed = self.index.put(entries, may_refit=may_refit)
        self._fit_size()
        if self.index.refits != refits:
            self._solved[:] = False
        self._solved[changed] = False
        self._forget_near(changed[self._known[changed]])

    def set_known(self, known: Mask) -> None:
        """Says which items have users, and so may be neighbours. Items beyond the end of the mask have none."""
        self.index.grow(len(known))
        self._fit_size()
        known = _padded(known, len(self.index))
        changed = np.flatnonzero(known != self._known)
        self._known = known
        self._forget_near(changed)

    def scores(self, items: ItemNumbers, affinities: Scores) -> Scores:
        """A user's estimated affinity to each of the items, given their affinity to every known item by number."""
        self.prepare(items)
        of_neighbours = affinities.take(self._neighbours.take(items, axis=0))
        scores: Scores = np.einsum("ij,ij->i", self._weights.take(items, axis=0), of_neighbours)
        return scores

    def total_weights(self, items: ItemNumbers) -> Scores:
        """Each item's sum of weights: near 1 where known items describe it well, and 0 where none is like it."""
        self.prepare(items)
        totals: Scores = self._weights.take(items, axis=0).sum(axis=1)
        return totals

    def shares(self, item: int, affinities: Scores) -> dict[int, float]:
        """The neighbours that the user likes, or would, and that raise an item's score, with shares that sum to 1."""
        self.prepare(np.array([item]))
        neighbours = self._neighbours[item]
        amounts = self._weights[item] * affinities[neighbours].clip(0)
        indexes = top_indexes(amounts, NEIGHBOURS)
        shares = amounts[indexes] / amounts[indexes].sum()
        return dict(zip(neighbours[indexes].tolist(), shares.tolist(), strict=True))

    def prepare(self, items: ItemNumbers) -> None:
        """Works out the weights that the items lack. Calling it ahead of a query spares the query the wait."""
        for item in items[~self._solved[items]].tolist():
            self._solve(item)

    def _solve(self, item: int) -> None:
        neighbours, likeness = self.index.nearest(item, self._known, NEIGHBOURS)
        count = len(neighbours)
        kernel = self.index.pairwise(neighbours) ** 2 + RIDGE * np.eye(count)
        weights = np.linalg.solve(kernel, likeness**2)
        self._neighbours[item] = 0
        self._neighbours[item, :count] = neighbours
        self._weights[item] = 0
        # Where only some items have vectors, likeness is not a true kernel, and nothing else bounds the solution.
        self._weights[item, :count] = weights.clip(-1, 1)
        self._least_likeness[item] = likeness[-1] if count == NEIGHBOURS else 0
        self._solved[item] = True

    def _forget_near(self, changed: ItemNumbers) -> None:
        """Drops the weights of the items that had one of the changed items as a neighbour, or now would."""
        if not len(changed):
            return
        solved = np.flatnonzero(self._solved)
        if len(changed) >= len(solved):  # checking would take longer than solving again
            self._solved[:] = False
            return
        stale = np.isin(self._neighbours[solved], changed).any(axis=1)
        least = np.maximum(self._least_likeness[solved] - _ROUNDING, 0)
        for item in changed[self._known[changed]].tolist():
            stale |= self.index.likeness(item, solved) > least
        self._solved[solved[stale]] = False

    def _fit_size(self) -> None:
        """Gives the arrays room for every item of the index."""
        if len(self._known) < len(self.index):
            self._known = _padded(self._known, len(self.index))
        if len(self._solved) < len(self.index):
            self._allocate(len(self.index) + len(self.index) // 4)

    def _allocate(self, room: int) -> None:
        """Starts with no weights. The large arrays take up memory only where they are written."""
        self._solved = np.zeros(room, np.bool_)
        self._neighbours = np.zeros((room, NEIGHBOURS), np.int32)
        self._weights = np.zeros((room, NEIGHBOURS), np.float32)
        self._least_likeness = np.zeros(room, np.float32)


def _padded(mask: Mask, length: int) -> Mask:
    padded = np.zeros(length, np.bool_)
    padded[: len(mask)] = mask
    return padded
