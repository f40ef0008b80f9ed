"""The contract of a strategy. Filters, ties and paging are applied outside it, in `answers.py`."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from cachetools import LRUCache

from stream_recs.api.queries import NeighbourOptions, RecommendQuery
from stream_recs.arrays import Array
from stream_recs.model.evidence import Evidence
from stream_recs.model.ratings import UNRATED, Ratings
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.totals import Total
from stream_recs.store.views.view import View

Arrays = TypeVar("Arrays", bound=tuple[Array, ...])
_REMEMBERED_BYTES = 64 << 20
MOST_CAUSES = 3  # that an explanation shows


@dataclass(frozen=True, slots=True)
class Context:
    """The live tables, and what is known of the one user or guest who is asked about: nothing, if they are new."""

    view: View
    evidence: Evidence
    ratings: Ratings  # entry for entry with the evidence
    user_number: int

    @property
    def mean(self) -> float:
        """Of all the user's ratings, in hundredths; NaN if there are none."""
        rated = self.ratings.rating[self.ratings.rating != UNRATED]
        return int(rated.sum()) / len(rated) if len(rated) else math.nan


class Cause(NamedTuple):
    """A part of an item's score."""

    amount: float
    source: int | str  # the entry in the user's ratings that it comes from, or else words such as "trending"


Causes = Callable[[Array], list[list[Cause]]]  # for each of some item numbers, at least its largest causes


def largest_causes(amounts: Array, sources: Sequence[int | str]) -> list[list[Cause]]:
    """From a row for each item and a column for each source, each item's largest causes. Ties go to the earlier."""
    columns = np.argsort(-amounts, axis=1, kind="stable")[:, :MOST_CAUSES]
    largest = np.take_along_axis(amounts, columns, axis=1)
    return [
        [Cause(amount, sources[column]) for amount, column in zip(own, own_columns, strict=True)]
        for own, own_columns in zip(largest.tolist(), columns.tolist(), strict=True)
    ]


class Ranking(NamedTuple):
    # Item numbers and their scores, higher being better. Each tier scores below the one before, and is worked out
    # only if those before it do not fill the page.
    tiers: Iterable[tuple[Array, Array]]
    causes: Causes  # called only if an explanation is asked for

    @classmethod
    def of(cls, scores: Array, listed: Array, causes: Callable[[int], list[Cause]]) -> "Ranking":
        """From a score for every item, a mark on those that may be listed, and the causes by item number."""
        return cls.batched(scores, listed, lambda items: list(map(causes, items.tolist())))

    @classmethod
    def batched(cls, scores: Array, listed: Array, causes: Causes) -> "Ranking":
        """The same, for causes that are cheaper to work out for many items at once."""
        return cls([(np.flatnonzero(listed), scores[listed].astype(float))], causes)


Ranker = Callable[[Context, RecommendQuery], Ranking]

# Gives a rating and its support for an item number, or None where it has no evidence.
Predictor = Callable[[Context, int, NeighbourOptions], tuple[float, int] | None]


def totals(view: View, total: Total) -> tuple[Array, Array]:
    return view.derived(_totals)[total]


def _totals(view: View) -> list[tuple[Array, Array]]:
    return list(map(unpack, view.dense(Table.TOTALS, list(Total))))


def remembered(context: Context, options: NeighbourOptions, name: str, work: Callable[[], Arrays]) -> Arrays:
    """The result of some work for this user, kept until their ratings change or it lags the other users too far."""
    ratings = context.ratings
    cache = context.view.lagging(_new_cache)
    profile = blake2b(b"".join(column.tobytes() for column in (ratings.item, ratings.rating, ratings.in_window)))
    choices = tuple(getattr(options, option) for option in NeighbourOptions.__struct_fields__)
    key = (name, context.user_number, profile.digest(), choices, len(context.view.items))
    found = cache.get(key)
    if found is None:
        found = work()
        with suppress(ValueError):  # larger than the whole cache
            cache[key] = found
    return cast(Arrays, found)


def _new_cache(_: View) -> LRUCache[object, Any]:
    return LRUCache(_REMEMBERED_BYTES, lambda arrays: sum(array.nbytes for array in arrays) + 1000)
