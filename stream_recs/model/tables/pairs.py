"""Slope One's table. Row j, column i: the count of users with both in their window, and their sum of r[j] - r[i]."""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.ratings import UNRATED, Ratings, differences
from stream_recs.model.tables.sparse import Delta, Rows, pack


def pair_change(old: Ratings, new: Ratings) -> Delta:
    """With K the entries kept, A those added and R those removed: (K+A)² - (K+R)² = A² - R² + K(A-R) + (A-R)K.

    An entry is (1, r) on the left and (1, -r) on the right. Their product is (1, r[j] - r[i]), a pair's
    count and sum at once: the part r[j]·r[i] falls off the top of the 64 bits.
    """
    gone, come = differences(old, new, lambda ratings: np.where(ratings.in_window, ratings.rating, UNRATED))
    kept = (new, new.in_window & ~come, 1)
    added = (new, new.in_window & come, 1)
    removed = (old, old.in_window & gone, 1)
    minus_removed = (old, old.in_window & gone, -1)
    change = [added, minus_removed]
    products = [([added], [added]), ([removed], [minus_removed]), ([kept], change), (change, [kept])]

    def side(which: int, direction: int) -> tuple[Array, Array, Array]:
        parts = [
            (ratings.owner[chosen] * len(products) + index, ratings.item[chosen], ratings.rating[chosen], sign)
            for index, product in enumerate(products)
            for ratings, chosen, sign in product[which]
        ]
        terms, items, values, signs = zip(*parts, strict=True)
        sign = np.repeat(signs, [len(term) for term in terms])
        return np.concatenate(terms), np.concatenate(items), pack(sign, direction * sign * np.concatenate(values))

    left = side(0, 1)
    right = side(1, -1)
    size = max(left[0].max(initial=0), right[0].max(initial=0)) + 1
    needed = (np.bincount(left[0], minlength=size) > 0) & (np.bincount(right[0], minlength=size) > 0)
    number = np.cumsum(needed) - 1

    def rows(term: Array, item: Array, cell: Array) -> Rows:
        keep = needed[term]
        return Rows.of(number[term[keep]], item[keep], cell[keep], number[-1] + 1)

    return Delta(rows(*left), rows(*right))
