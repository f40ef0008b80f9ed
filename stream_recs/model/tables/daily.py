"""Users by day. Row (day, type), column j: the users whose latest event of that type on j was on that day.

Each user is in one row for an item and a type, so the sum of the rows from any day on is the exact number of users
since then.
"""

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.api.times import DAY
from stream_recs.arrays import Indexes, Integers, Mask
from stream_recs.arrays.grouping import run_heads, sorted_order
from stream_recs.model.evidence import Evidence
from stream_recs.model.facts import Facts, Kind, Word, kind_of, word_of
from stream_recs.model.tables.changes import Changes
from stream_recs.model.tables.sparse import Delta, pack, signs

_TYPES_PER_DAY = 256  # a type's number is that of its `Kind`; a `Word` counts back from the end
_COUNTED_AS = np.arange(Kind.UNDATED)
_COUNTED_AS[[Kind.GIFT, Kind.ABANDONED]] = [Kind.PURCHASE, Kind.SKIP]


def daily_change(old: Evidence, new: Evidence, changes: Changes) -> Delta:
    gone = _standing(old, changes.gone)
    come = _standing(new, changes.come)
    entry = np.concatenate([old.entry_of_fact.take(gone), len(old) + new.entry_of_fact.take(come)])
    facts = Facts.join([old.facts[gone], new.facts[come]])
    number = _COUNTED_AS.take(facts.kind)
    is_word = (number == Kind.WORD.value) & (facts.amount <= Word.LIKE.value)
    number[is_word] = _TYPES_PER_DAY + facts.amount[is_word]

    # An entry has a cell for each type, on the day of its latest fact of that type.
    key = entry * _TYPES_PER_DAY + number
    order = sorted_order(key)
    heads = run_heads(key.take(order)).nonzero()[0]
    day = np.maximum(np.maximum.reduceat(facts.time.take(order), heads), 0) // DAY
    first = order.take(heads)
    cells = pack(signs(len(gone), len(come)).take(first), 0)
    return Delta.of_cells(day * _TYPES_PER_DAY + number.take(first), facts.item.take(first), cells)


def rows_of(event_type: str, rule: Rule, first_time: int, last_time: int) -> Integers:
    """The type's rows for the days of these two times, and for those between."""
    word = word_of(event_type)
    number = _TYPES_PER_DAY + word if word else kind_of(event_type, rule)
    return np.arange(max(first_time, 0) // DAY, last_time // DAY + 1) * _TYPES_PER_DAY + number


def _standing(evidence: Evidence, entries: Mask) -> Indexes:
    """The facts of the marked entries that no refund has cancelled."""
    return (entries.take(evidence.entry_of_fact) & evidence.stands).nonzero()[0]
