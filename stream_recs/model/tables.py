"""The tables. Each is a sum, over users, of a function f of the user's ratings; a write adds f(new) - f(old)."""

from collections.abc import Callable
from enum import IntEnum, StrEnum

import numpy as np

from stream_recs.arrays import Array, among
from stream_recs.model.ratings import NEUTRAL, UNRATED, Ratings
from stream_recs.model.sparse import Delta, Rows, pack


class Table(StrEnum):
    PAIRS = "pairs"  # row j, column i: over users with both in their window, their count and the sum of r[j] - r[i]
    TOTALS = "totals"  # a row for each `Total`, a column for each item


class Total(IntEnum):
    RATED = 0  # how many users rated the item, and the sum of their ratings
    SEEN = 1  # how many users have any evidence on it, and how many of them rate it 3 or more


def deltas(old: Ratings, new: Ratings) -> dict[Table, Delta]:
    """What takes the tables from some users' `old` ratings to their `new` ones."""
    return {table: change(old, new) for table, change in _CHANGES.items()}


def _pairs(old: Ratings, new: Ratings) -> Delta:
    """With K the entries kept, A those added and R those removed: (K+A)² - (K+R)² = A² - R² + K(A-R) + (A-R)K.

    An entry is (1, r) on the left and (1, -r) on the right. Their product is (1, r[j] - r[i]), a pair's
    count and sum at once: the part r[j]·r[i] falls off the top of the 64 bits.
    """
    gone, come = _differences(old, new, lambda ratings: np.where(ratings.in_window, ratings.rating, UNRATED))
    kept, added = (new, new.in_window & ~come, 1), (new, new.in_window & come, 1)
    removed, minus_removed = (old, old.in_window & gone, 1), (old, old.in_window & gone, -1)
    change = [added, minus_removed]
    products = [([added], [added]), ([removed], [minus_removed]), ([kept], change), (change, [kept])]

    def side(which: int, direction: int) -> tuple[Array, Array, Array]:
        parts = [
            (ratings.owner[chosen] * len(products) + place, ratings.item[chosen], ratings.rating[chosen], sign)
            for place, product in enumerate(products)
            for ratings, chosen, sign in product[which]
        ]
        terms, items, values, signs = zip(*parts, strict=True)
        sign = np.repeat(signs, [len(term) for term in terms])
        return np.concatenate(terms), np.concatenate(items), pack(sign, direction * sign * np.concatenate(values))

    left, right = side(0, 1), side(1, -1)
    size = max(left[0].max(initial=0), right[0].max(initial=0)) + 1
    needed = (np.bincount(left[0], minlength=size) > 0) & (np.bincount(right[0], minlength=size) > 0)
    number = np.cumsum(needed) - 1

    def rows(term: Array, item: Array, cell: Array) -> Rows:
        keep = needed[term]
        return Rows.of(number[term[keep]], item[keep], cell[keep], number[-1] + 1)

    return Delta(rows(*left), rows(*right))


def _totals(old: Ratings, new: Ratings) -> Delta:
    gone, come = _differences(old, new, lambda ratings: ratings.rating)
    item = np.concatenate([old.item[gone], new.item[come]])
    rating = np.concatenate([old.rating[gone], new.rating[come]])
    sign = np.repeat([-1, 1], [np.count_nonzero(gone), np.count_nonzero(come)])
    rated = sign * (rating != UNRATED)
    cells = [pack(rated, rated * rating), pack(sign, sign * (rating >= NEUTRAL))]
    return Delta.of_cells(np.repeat([Total.RATED, Total.SEEN], len(item)), np.tile(item, 2), np.concatenate(cells))


def _differences(old: Ratings, new: Ratings, rating: Callable[[Ratings], Array]) -> tuple[Array, Array]:
    """Marks the entries of `old` and of `new` that the other lacks, or holds with another `rating`."""
    before, after = ((side.owner << 42) | (side.item << 10) | (rating(side) - UNRATED) for side in (old, new))
    return ~among(before, after), ~among(after, before)


_CHANGES = {Table.PAIRS: _pairs, Table.TOTALS: _totals}
