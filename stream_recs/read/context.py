"""What the stages of one query share."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from stream_recs.api import readers
from stream_recs.api.errors import InputError
from stream_recs.api.events import IMPRESSION
from stream_recs.api.queries import ListQuery
from stream_recs.arrays import ItemNumbers, Mask, Records
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Facts
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import UNRATED, Ratings, rate
from stream_recs.model.trails import NO_TRAILS
from stream_recs.read.conditions import Scope
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View

if TYPE_CHECKING:
    from stream_recs.read.definitions import Strategy

T = TypeVar("T")


class _Sharing:
    def __init__(self) -> None:
        self._results: dict[object, Any] = {}

    def shared(self, work: Callable[[Self], T]) -> T:
        """The result of `work(self)`, which is worked out once however many signals ask for it."""
        if work not in self._results:
            self._results[work] = work(self)
        result: T = self._results[work]
        return result


class Context(_Sharing):
    """The live tables, the query, and what is known of the user or guest: nothing, if they are new."""

    strategy: "Strategy"  # of a query for a list

    def __init__(
        self,
        view: View,
        query: ListQuery,
        facts: Facts,
        user_number: int = UNNUMBERED,
        showings: Records = NO_TRAILS.showings,
        ratings: Ratings | None = None,
    ) -> None:
        super().__init__()
        self.view = view
        self.query = query
        self.facts = facts
        self.ratings = rate(self.evidence, view.rule, view.items.names) if ratings is None else ratings
        self.user_number = user_number
        self.showings = showings
        self._source_id = query.item or (query.items[-1] if query.items else None)
        stands_beside = query.item or query.strategy == "similar"
        self.source = view.items.numbers.get(self._source_id or "") if stands_beside else None  # `similar`'s item

    @cached_property
    def evidence(self) -> Evidence:
        """Entry for entry with the ratings."""
        return Evidence(self.facts)

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.view, self.query.params or {}, self._source_id)

    def passing(self, option: str, condition: str, items: ItemNumbers) -> Mask:
        """Marks the items for which a condition is true, which that option of the query gave."""
        return self.scope.passing(option, condition, items, is_strict=self.query.origin.is_own(option))

    @property
    def lists_one_per_family(self) -> bool:
        query = self.query
        return query.candidates is None and "family" not in map(str.lower, query.limit_per or ())

    def stand_for(self, items: ItemNumbers, others: ItemNumbers) -> Mask:
        """Marks the items that cannot be in one list with the others: the same ones, and those of their families."""
        is_same = np.isin(items, others)
        families = catalogue_of(self.view).families
        return is_same | families.are_kin(items, others) if families and self.lists_one_per_family else is_same

    @property
    def hides_counts(self) -> bool:
        """Whether scores or supports would tell a browser how many users bought an item."""
        query = self.query
        is_counted = query.strategy == "popular" and query.counting is not None
        return query.origin.is_public and (is_counted or (query.strategy, query.by) == ("similar", "also-bought"))

    @property
    def mean(self) -> float:
        """The mean of the user's ratings, in hundredths; NaN if there are none."""
        rated = self.ratings.rating[self.ratings.rating != UNRATED]
        return int(rated.sum()) / len(rated) if len(rated) else math.nan


class Candidates(_Sharing):
    """Some items that are being scored for a query, in rising order."""

    def __init__(self, context: Context, items: ItemNumbers) -> None:
        super().__init__()
        self.context = context
        self.view = context.view
        self.items = items


def event_type(view: View, option: str, name: str) -> str:
    """The type that an option names. An impression is nothing that a user does."""
    try:
        types = [one for one in view.rule.event_types if one != IMPRESSION or one in view.rule.types]
        return readers.read_type(types, name)
    except ValueError as cause:
        raise InputError(readers.complaint(option, name, cause)) from None
