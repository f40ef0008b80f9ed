"""The contract of a strategy. Filters, ties and paging are applied outside it, in `answers.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from stream_recs.arrays import Array
from stream_recs.model.evidence import Evidence
from stream_recs.model.ratings import Ratings
from stream_recs.model.sparse import unpack
from stream_recs.model.tables import Table
from stream_recs.model.totals import Total
from stream_recs.queries import RecommendQuery
from stream_recs.store.view import View


@dataclass(frozen=True, slots=True)
class Context:
    """The live tables, and what is known of the one user or guest who is asked about: nothing, if they are new."""

    view: View
    evidence: Evidence
    ratings: Ratings  # entry for entry with the evidence


class Cause(NamedTuple):
    """A part of an item's score."""

    amount: float
    source: int | str  # the entry in the user's ratings that it comes from, or else words such as "trending"


class Ranking(NamedTuple):
    scores: Array  # for every item number: higher is better, and NaN is for an item that cannot be listed
    causes: Callable[[int], list[Cause]]  # by item number; called only if an explanation is asked for


Ranker = Callable[[Context, RecommendQuery], Ranking]

# Gives a rating and its support for an item number, or None where it has no evidence.
Predictor = Callable[[Context, int], tuple[float, int] | None]


def totals(view: View, total: Total) -> tuple[Array, Array]:
    return unpack(view.dense(Table.TOTALS, total))
