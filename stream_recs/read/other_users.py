"""Other users' ratings, found through the items that they have, and cached.

Adjusted cosine and Pearson depend on users' means, which move with every event, so no table of sums can hold them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from cachetools import LRUCache

from stream_recs.api.queries import NeighbourOptions
from stream_recs.arrays import Array, Counts, Floats, Indexes, Texts, UserNumbers
from stream_recs.arrays.buffers import Growing
from stream_recs.model.evidence import Evidence
from stream_recs.model.ratings import UNRATED, Deed, rate
from stream_recs.model.similarity import column_cosines
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.read.context import Context
from stream_recs.store.views.lagging import lagging
from stream_recs.store.views.view import View

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Arrays = TypeVar("Arrays", bound=tuple[Array, ...])
_REMEMBERED_BYTES = 64 << 20
MOST_RATERS = 2000  # of an item with more, the newest users stand for them all
_USERS_PER_READ = 250
_MOST_CELLS = 10_000_000  # at 13 bytes each


def raters_of(view: View, item: int, deed: Deed | None = None) -> UserNumbers:
    """The numbers of the users who have the item in their window, or of those among them who did the deed."""
    ((users, cells),) = view.each_row(Table.RATERS, np.array([item]))
    return users if deed is None else users[unpack(cells)[1] & deed.value > 0]


def sampled(users: UserNumbers) -> UserNumbers:
    """At most `MOST_RATERS` of the users. They are sorted, so that sums over them come out the same on every server."""
    return np.sort(users if len(users) <= MOST_RATERS else np.partition(users, -MOST_RATERS)[-MOST_RATERS:])


@dataclass(frozen=True, slots=True)
class Group:
    """Some users, a row each. It is good until the next is made."""

    cache: "ProfileCache"
    indexes: Indexes

    @property
    def deviations(self) -> "csr_array[np.float64]":
        """By item in the user's window: the rating less the user's mean, in hundredths. Zeros are kept."""
        return self.cache.matrix(self.cache.deviations)[self.indexes]

    def cosines_with(self, item: int) -> tuple[Floats, Counts]:
        """The item's adjusted cosine with every item, over these users; and how many of them rated both."""
        return self.cache.cosines_with(item, self.indexes)

    @property
    def deeds(self) -> "csr_array[np.int8]":
        return self.cache.matrix(self.cache.deeds)[self.indexes]

    @property
    def means(self) -> Floats:
        return self.cache.means.array.take(self.indexes)

    @property
    def names(self) -> Texts:
        return self.cache.names.array.take(self.indexes)


def group_of(view: View, users: UserNumbers) -> Group:
    cache = lagging(view, ProfileCache)
    return Group(cache, cache.indexes(users))


class ProfileCache:
    """The users who have been asked for so far, as the rows of one sparse matrix that grows."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._empty()

    def _empty(self) -> None:
        self._index = Growing(np.empty(0, np.int32))  # by user number; -1 until it is read
        self._starts = Growing(np.zeros(1, np.int32))
        self._items = Growing(np.empty(0, np.int32))
        self.deviations = Growing(np.empty(0))
        self.deeds = Growing(np.empty(0, np.int8))
        self.means = Growing(np.empty(0))
        self.names = Growing(np.empty(0, object))
        self._matrices: dict[Growing, csr_array[Any]] = {}

    def indexes(self, users: UserNumbers) -> Indexes:
        if len(self._items.array) > _MOST_CELLS:
            self._empty()
        self._index.extend(np.full(max(self._view.state.numbered - len(self._index.array), 0), -1))
        missing = users[self._index.array[users] < 0]
        for at in range(0, len(missing), _USERS_PER_READ):
            self._read(missing[at : at + _USERS_PER_READ])
        return self._index.array.take(users)

    def matrix(self, values: Growing) -> "csr_array[Any]":
        from scipy.sparse import csr_array

        shape = (len(self.means.array), len(self._view.items))
        if values not in self._matrices or self._matrices[values].shape != shape:
            self._matrices[values] = csr_array((values.array, self._items.array, self._starts.array), shape)
        return self._matrices[values]

    def cosines_with(self, item: int, indexes: Indexes) -> tuple[Floats, Counts]:
        matrix = (self._starts.array, self._items.array, self.deviations.array)
        return column_cosines(*matrix, indexes, item, len(self._view.items))

    def _read(self, users: UserNumbers) -> None:
        view = self._view
        profiles = view.other_profiles(users)
        ratings = rate(Evidence(profiles.facts), view.rule, view.items.names)
        rated = ratings[ratings.rating != UNRATED]
        window = ratings[ratings.in_window]
        counts = np.bincount(rated.owner, minlength=len(users))
        means = np.bincount(rated.owner, rated.rating, len(users)) / np.maximum(counts, 1)

        self._index.array[users] = len(self.means.array) + np.arange(len(users))
        self._starts.extend(len(self._items.array) + np.bincount(window.owner, minlength=len(users)).cumsum())
        self._items.extend(window.item)
        self.deviations.extend(window.rating - means[window.owner])
        self.deeds.extend(window.deeds)
        self.means.extend(means)
        self.names.extend(np.array([person.name for person in profiles.people], object))


def remembered(
    context: Context, options: NeighbourOptions, work: Callable[[Context, NeighbourOptions], Arrays]
) -> Arrays:
    """The result of some work for this user, kept until their ratings change or it lags the other users too far."""
    ratings = context.ratings
    results = lagging(context.view, _new_results)
    profile = blake2b(b"".join(column.tobytes() for column in (ratings.item, ratings.rating, ratings.in_window)))
    choices = tuple(getattr(options, option) for option in NeighbourOptions.__struct_fields__)
    key = (work, context.user_number, profile.digest(), choices, len(context.view.items))
    if key in results:
        return cast(Arrays, results[key])
    found = work(context, options)
    if _size(found) <= _REMEMBERED_BYTES:
        results[key] = found
    return found


def _new_results(_: View) -> LRUCache[object, Any]:
    return LRUCache(_REMEMBERED_BYTES, _size)


def _size(arrays: tuple[Array, ...]) -> int:
    return sum(array.nbytes for array in arrays) + 1000
