"""Users by day. Row (day, type), column j: the users whose latest event of that type on j was on that day.

Each user is in one row for an item and a type, so the sum of the rows from any day on is the exact number of users
since then.
"""

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.api.times import DAY
from stream_recs.arrays import Integers, ItemNumbers, Mask
from stream_recs.arrays.grouping import run_heads, sorted_order
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Kind, Word, kind_of, word_of
from stream_recs.model.ratings import Matched
from stream_recs.model.tables.sparse import Delta, pack

_TYPES_PER_DAY = 256  # a type's number is that of its `Kind`; a `Word` counts back from the end
_COUNTED_AS = np.arange(Kind.UNDATED)
_COUNTED_AS[[Kind.GIFT, Kind.ABANDONED]] = [Kind.PURCHASE, Kind.SKIP]


def daily_change(old: Evidence, new: Evidence, matched: Matched) -> Delta:
    gone, come = matched.differences(lambda ratings: ratings.turn)  # which every event raises
    old_rows, old_items = _cells(old, gone)
    new_rows, new_items = _cells(new, come)
    signs = np.repeat([-1, 1], [len(old_rows), len(new_rows)])
    return Delta.of_cells(np.concatenate([old_rows, new_rows]), np.concatenate([old_items, new_items]), pack(signs, 0))


def rows_of(event_type: str, rule: Rule, first_time: int, last_time: int) -> Integers:
    """The type's rows for the days of these two times, and for those between."""
    word = word_of(event_type)
    number = _TYPES_PER_DAY + word if word else kind_of(event_type, rule)
    return np.arange(max(first_time, 0) // DAY, last_time // DAY + 1) * _TYPES_PER_DAY + number


def _cells(evidence: Evidence, entries: Mask) -> tuple[Integers, ItemNumbers]:
    """The row and the column for each type of event that stands on the marked entries."""
    chosen = np.flatnonzero(entries.take(evidence.entry_of_fact) & evidence.stands)
    facts = evidence.facts[chosen]
    number = _COUNTED_AS.take(facts.kind)
    if evidence.any(Kind.WORD):
        is_word = (number == Kind.WORD.value) & (facts.amount <= Word.LIKE.value)
        number[is_word] = _TYPES_PER_DAY + facts.amount[is_word]
    key = evidence.entry_of_fact.take(chosen) * _TYPES_PER_DAY + number
    order = sorted_order(key)
    heads = np.flatnonzero(run_heads(key.take(order)))
    latest = np.maximum.reduceat(facts.time.take(order), heads).clip(0)
    first = order.take(heads)
    return latest // DAY * _TYPES_PER_DAY + number.take(first), facts.item.take(first)
