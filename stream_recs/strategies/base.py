"""The contract of a strategy. Filters, ties and paging are applied outside it, in `answers.py`."""

from collections.abc import Callable
from dataclasses import dataclass

from stream_recs.arrays import Array
from stream_recs.model.ratings import Ratings
from stream_recs.model.sparse import unpack
from stream_recs.model.tables import Table, Total
from stream_recs.queries import RecommendQuery
from stream_recs.store.view import View


@dataclass(frozen=True, slots=True)
class Context:
    """The live tables, and the ratings of the one user who is asked about: none if they are unknown."""

    view: View
    ratings: Ratings

    def totals(self, total: Total) -> tuple[Array, Array]:
        return unpack(self.view.dense(Table.TOTALS, total))


# Gives a score for every item number, higher for better, and NaN for an item that it cannot list.
Ranker = Callable[[Context, RecommendQuery], Array]

# Gives a rating and its support for an item number, or None where it has no evidence.
Predictor = Callable[[Context, int], tuple[float, int] | None]
