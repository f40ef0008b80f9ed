"""What the stages of one query share."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeVar

from stream_recs.api.queries import ListQuery
from stream_recs.arrays import ItemNumbers
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Facts
from stream_recs.model.profiles import UNNUMBERED
from stream_recs.model.ratings import UNRATED, rate
from stream_recs.store.views.view import View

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

    def __init__(
        self, view: View, query: ListQuery, facts: Facts, user_number: int = UNNUMBERED, source: str | None = None
    ) -> None:
        super().__init__()
        self.view = view
        self.query = query
        self.facts = facts
        self.evidence = Evidence(facts)
        self.ratings = rate(self.evidence, view.rule, view.items.names)  # entry for entry with the evidence
        self.user_number = user_number
        self.source = None if source is None else view.items.numbers.get(source)  # the item that `similar` is about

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
