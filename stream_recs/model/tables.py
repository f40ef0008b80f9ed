"""The tables. Each is a sum, over users, of a function f of the user's ratings; a write adds f(new) - f(old)."""

from enum import StrEnum

from stream_recs.model.pairs import pair_change
from stream_recs.model.ratings import Ratings
from stream_recs.model.sequences import sequence_change
from stream_recs.model.sparse import Delta
from stream_recs.model.totals import total_change
from stream_recs.model.trends import trend_change


class Table(StrEnum):
    PAIRS = "pairs"
    TOTALS = "totals"
    SEQUENCES = "sequences"
    TRENDS = "trends"


_CHANGES = {
    Table.PAIRS: pair_change,
    Table.TOTALS: total_change,
    Table.SEQUENCES: sequence_change,
    Table.TRENDS: trend_change,
}


def deltas(old: Ratings, new: Ratings) -> dict[Table, Delta]:
    """What takes the tables from some users' `old` ratings to their `new` ones."""
    return {table: change(old, new) for table, change in _CHANGES.items()}
