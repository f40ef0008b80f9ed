"""The adjusted cosines of items, worked out from their raters' profiles and cached."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from stream_recs.arrays import Counts, Floats, ItemNumbers
from stream_recs.model.tables import Table
from stream_recs.read.other_users import ProfileCache, group_of, raters_of, sampled
from stream_recs.read.totals import most_rated
from stream_recs.store.views.lagging import LAG, Lag, lagging, renewing
from stream_recs.store.views.view import View

_CACHE_BYTES = 128 << 20
_ROWS_PER_READ = 64
_ROWS_PER_STEP = 16
_MOST_FILLED = 4096
_FILLING_SECONDS = 3
_DEMAND_SECONDS = 600


class Similarities(NamedTuple):
    """The other items that have a positive adjusted cosine with one, by number."""

    items: ItemNumbers
    cosine: Floats
    overlap: Counts

    @classmethod
    def join(cls, rows: Sequence["Similarities"]) -> "Similarities":
        nothing = cls(np.empty(0, np.int32), np.empty(0), np.empty(0, np.int16))
        return cls(*map(np.concatenate, zip(nothing, *rows, strict=True)))


def similarities(view: View, items: Sequence[int]) -> list[Similarities]:
    view.kept(_Demand).last = view.clock()
    return lagging(view, _Cache).of(items)


def adjusted_cosine(view: View, item: int, other: int) -> float | None:
    common = np.intersect1d(raters_of(view, item), raters_of(view, other), assume_unique=True)
    cosine = float(group_of(view, sampled(common)).cosines_with(item)[0][other])
    return None if np.isnan(cosine) else cosine


def are_in_demand(view: View) -> bool:
    return view.clock() - view.kept(_Demand).last < _DEMAND_SECONDS


def renewal(view: View) -> Iterator[None]:
    """Short steps that work out the most rated items' similarities, if those in use will soon be too old."""
    return renewing(view, _Cache, LAG, _Cache.fill)


class _Demand:
    last = -math.inf  # when a query needed similarities


class _Cache:
    def __init__(self, view: View) -> None:
        self._view = view
        self._rows: LRUCache[int, Similarities] = LRUCache(_CACHE_BYTES, lambda row: 14 * len(row.items) + 500)
        lagging(view, ProfileCache, Lag(0, 0))  # or the two lags would add up

    def of(self, items: Sequence[int]) -> list[Similarities]:
        found = {item: self._rows[item] for item in items if item in self._rows}
        missing = [item for item in items if item not in found]
        for start in range(0, len(missing), _ROWS_PER_READ):
            some = missing[start : start + _ROWS_PER_READ]
            for item, (raters, _) in zip(some, self._view.each_row(Table.RATERS, np.array(some)), strict=True):
                cosine, overlap = group_of(self._view, sampled(raters)).cosines_with(item)
                cosine[item] = np.nan
                others = np.flatnonzero(cosine > 0)
                found[item] = Similarities(others.astype(np.int32), cosine[others], overlap[others].astype(np.int16))
                self._rows[item] = found[item]
        return [found[item] for item in items]

    def fill(self) -> Iterator[None]:
        """The most rated first, as far as a few seconds and the cache's room go."""
        items = most_rated(self._view, _MOST_FILLED).tolist()
        deadline = self._view.clock() + _FILLING_SECONDS
        for start in range(0, len(items), _ROWS_PER_STEP):
            if self._view.clock() > deadline or self._rows.currsize > 0.8 * _CACHE_BYTES:
                return
            self.of(items[start : start + _ROWS_PER_STEP])
            yield
