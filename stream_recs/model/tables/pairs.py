"""Slope One's table. Row j, column i: the count of users with both in their window, and their sum of r[j] - r[i]."""

from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Cells, Indexes, ItemNumbers, Mask
from stream_recs.model.ratings import UNRATED, Ratings
from stream_recs.model.tables.changes import Matched
from stream_recs.model.tables.sparse import Delta, Rows, pack


class _Entries(NamedTuple):
    """Some entries of a batch's ratings, to be added or subtracted."""

    ratings: Ratings
    chosen: Mask
    sign: int = 1


class _Side(NamedTuple):
    """The left or right factors of a delta's terms, as columns with an entry for each cell."""

    term: Indexes
    item: ItemNumbers
    cell: Cells

    def rows(self, is_needed: Mask) -> Rows:
        """A row for each of the marked terms."""
        row_of_term = np.cumsum(is_needed) - 1
        keep = is_needed[self.term]
        return Rows.of(row_of_term[self.term[keep]], self.item[keep], self.cell[keep], row_of_term[-1] + 1)


def pair_change(matched: Matched) -> Delta:
    """The change to the pair table when some users' ratings go from `old` to `new`.

    With K the entries kept, A those added and R those removed: (K+A)² - (K+R)² = A² - R² + K(A-R) + (A-R)K.

    An entry is (1, r) on the left and (1, -r) on the right. Their product is (1, r[j] - r[i]), a pair's
    count and sum at once: the part r[j]·r[i] falls off the top of the 64 bits.
    """
    old, new, *_ = matched
    gone, come = matched.differences(lambda ratings: np.where(ratings.in_window, ratings.rating, UNRATED))
    kept = _Entries(new, new.in_window & ~come)
    added = _Entries(new, new.in_window & come)
    removed = _Entries(old, old.in_window & gone)
    minus_removed = removed._replace(sign=-1)
    change = [added, minus_removed]
    left = _side([[added], [removed], [kept], change], rating_sign=1)
    right = _side([[added], [minus_removed], change, [kept]], rating_sign=-1)

    terms = max(left.term.max(initial=0), right.term.max(initial=0)) + 1
    has_both_sides = (np.bincount(left.term, minlength=terms) > 0) & (np.bincount(right.term, minlength=terms) > 0)
    return Delta(left.rows(has_both_sides), right.rows(has_both_sides))


def _side(factors: list[list[_Entries]], rating_sign: int) -> _Side:
    """One side of some products, given its factor in each. Every user has a term for each product."""
    terms, items, values, signs = [], [], [], []
    for product, factor in enumerate(factors):
        for ratings, chosen, sign in factor:
            terms.append(ratings.owner[chosen] * len(factors) + product)
            items.append(ratings.item[chosen])
            values.append(ratings.rating[chosen])
            signs.append(sign)
    counts = np.repeat(signs, [len(term) for term in terms])
    cells = pack(counts, rating_sign * counts * np.concatenate(values))
    return _Side(np.concatenate(terms), np.concatenate(items), cells)
