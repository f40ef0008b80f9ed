"""The tables. Each is a sum, over users, of a function f of the user's profile; a write adds f(new) - f(old)."""

from enum import StrEnum

from stream_recs.api.rule import Rule
from stream_recs.arrays import UserNumbers
from stream_recs.model.profiles import Profiles
from stream_recs.model.ratings import Rated
from stream_recs.model.tables.attention import attention_change
from stream_recs.model.tables.changes import Changes, Matched
from stream_recs.model.tables.daily import daily_change
from stream_recs.model.tables.pairs import pair_change
from stream_recs.model.tables.raters import rater_change
from stream_recs.model.tables.sequences import sequence_change
from stream_recs.model.tables.sparse import Delta
from stream_recs.model.tables.totals import total_change
from stream_recs.model.tables.trends import trend_change


class Table(StrEnum):
    """The tables' names. Their columns are items, except in `RATERS`, whose columns are users."""

    PAIRS = "pairs"
    TOTALS = "totals"
    SEQUENCES = "sequences"
    TRENDS = "trends"
    RATERS = "raters"
    DAILY = "daily"
    ATTENTION = "attention"

    @property
    def has_a_row_per_item(self) -> bool:
        return self in (Table.PAIRS, Table.SEQUENCES, Table.RATERS)


def deltas(before: Rated, after: Rated, user_numbers: UserNumbers) -> dict[Table, Delta]:
    """The change to each table when some users' profiles go from one state to another."""
    matched = Matched.of(before.ratings, after.ratings)
    changes = Changes.of(matched)
    windows = matched.windows()
    return {
        Table.PAIRS: pair_change(windows),
        Table.TOTALS: total_change(changes, windows),
        Table.SEQUENCES: sequence_change(windows),
        Table.TRENDS: trend_change(changes),
        Table.RATERS: rater_change(changes, user_numbers),
        Table.DAILY: daily_change(before.evidence, after.evidence, changes),
    }


def trail_deltas(old: Profiles, new: Profiles, rule: Rule) -> dict[Table, Delta]:
    """The same for the table that goes by what users were shown."""
    if not len(old.trails.days) and not len(new.trails.days):
        return {}
    return {Table.ATTENTION: attention_change(old, new, rule)}
