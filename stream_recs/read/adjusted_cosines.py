"""The adjusted cosines of items, worked out from their raters' profiles and cached."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from stream_recs.arrays import Counts, Floats, ItemNumbers, UserNumbers
from stream_recs.model.similarity import cosines
from stream_recs.model.tables import Table
from stream_recs.read.other_users import group_of, raters_of, sampled
from stream_recs.store.views.lagging import lagging
from stream_recs.store.views.view import View

_CACHE_BYTES = 128 << 20
_ROWS_PER_READ = 64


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
    cache = lagging(view, _new_cache)
    found = {item: cache[item] for item in items if item in cache}
    missing = [item for item in items if item not in found]
    for start in range(0, len(missing), _ROWS_PER_READ):
        some = missing[start : start + _ROWS_PER_READ]
        for item, (raters, _) in zip(some, view.each_row(Table.RATERS, np.array(some)), strict=True):
            cosine, overlap = _with_every_item(view, item, raters)
            cosine[item] = np.nan
            others = np.flatnonzero(cosine > 0)
            found[item] = Similarities(others.astype(np.int32), cosine[others], overlap[others].astype(np.int16))
            cache[item] = found[item]
    return [found[item] for item in items]


def adjusted_cosine(view: View, item: int, other: int) -> float | None:
    common = np.intersect1d(raters_of(view, item), raters_of(view, other), assume_unique=True)
    cosine = float(_with_every_item(view, item, common)[0][other])
    return None if np.isnan(cosine) else cosine


def _new_cache(_: View) -> LRUCache[int, Similarities]:
    return LRUCache(_CACHE_BYTES, lambda row: 14 * len(row.items) + 500)


def _with_every_item(view: View, item: int, raters: UserNumbers) -> tuple[Floats, Counts]:
    """The item's adjusted cosine with every item, over these users; and how many of them rated both."""
    rows = group_of(view, sampled(raters)).deviations
    cells = np.flatnonzero(rows.indices == item)
    users = rows.indptr.searchsorted(cells, "right") - 1
    deviations = np.zeros(rows.shape[0])
    deviations[users] = rows.data[cells]
    is_known = np.zeros(rows.shape[0])
    is_known[users] = 1
    return cosines(rows.T, deviations, is_known)
