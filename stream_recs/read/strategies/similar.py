"""Items like an item. Each measure gives every item a score, or NaN, and a support: the users who have both."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stream_recs.api.queries import SHRINKAGE
from stream_recs.arrays import Array
from stream_recs.model.ratings import Deed
from stream_recs.model.similarity import shrunk
from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import WHOLE
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.totals import Total
from stream_recs.read.other_users import group_of, raters_of, sampled
from stream_recs.read.strategies import item_item
from stream_recs.read.strategies.base import totals
from stream_recs.store.views.view import View

Measure = Callable[[View, int], tuple[Array, Array]]
_SHRINKAGE = 5
_NEARNESS = 4  # what the next step of a visit counts for, against having both items at any time


def by_auto(view: View, item: int) -> tuple[Array, Array]:
    """(users with both + 4·steps from one to the other) / (√(users of one · users of the other) + 5),
    times the share of the other's users who like it. It works on any kind of event.
    """
    width = len(view.items)
    number = np.array([item])
    pairs = view.rows(Table.PAIRS, number)
    sequences = view.rows(Table.SEQUENCES, number)
    both = np.bincount(pairs.columns, unpack(pairs.cells)[0], width)
    steps = np.bincount(sequences.columns, np.add(*unpack(sequences.cells)), width) / WHOLE
    (raters, _) = totals(view, Total.RATED)
    (_, fans) = totals(view, Total.SEEN)
    score = (both + _NEARNESS * steps) / (np.sqrt(raters * float(raters[item])) + _SHRINKAGE)
    return np.where(both > 0, score * (fans + 1) / (raters + 1), np.nan), both


def by_adjusted_cosine(view: View, item: int) -> tuple[Array, Array]:
    """If positive, and shrunk as `item-item` shrinks it."""
    (row,) = item_item.similarities(view, [item])
    score = np.full(len(view.items), np.nan)
    support = np.zeros(len(view.items))
    score[row.items] = shrunk(row.cosine, row.overlap, SHRINKAGE)
    support[row.items] = row.overlap
    return score, support


def by_deed(deed: Deed, view: View, item: int) -> tuple[Array, Array]:
    """(users who did both - as many as chance would give) / √(users of one · users of the other), shrunk.

    Taking out chance keeps the bestsellers from standing beside every item.
    """
    half = list(Deed).index(deed)
    users = sampled(raters_of(view, item, deed))
    rows = group_of(view, users).deeds
    both = np.bincount(rows.indices[rows.data & deed.value > 0], minlength=len(view.items))
    doers = np.maximum(totals(view, Total.DEEDS)[half], 1.0)
    everyone = totals(view, Total.DOERS)[half].sum()
    excess = both / max(len(users), 1) - doers / (everyone + 1)
    return np.where(both > 0, shrunk(excess * np.sqrt(doers[item] / doers), both, _SHRINKAGE), np.nan), both


MEASURES: dict[str, Measure] = {
    "auto": by_auto,
    "adjusted-cosine": by_adjusted_cosine,
    "also-viewed": partial(by_deed, Deed.VIEWED),
    "also-bought": partial(by_deed, Deed.BOUGHT),
}
