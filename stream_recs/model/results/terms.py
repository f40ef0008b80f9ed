"""The counts that results are made of, and how users' shares of them are added up."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Array, Integers
from stream_recs.arrays.grouping import run_heads

MONEY_SCALE = 10**12  # money is whole millionths of a price times whole millionths of a unit, so sums are exact
_DAY_BITS = 24
_DETAIL_BITS = 24


class Measure(IntEnum):
    """The numbers are part of the stored format."""

    IMPRESSIONS = 0
    CLICKS = 1
    PURCHASES = 2
    REVENUE = 3  # its detail is the currency
    USERS = 4  # its detail is the number of days since the user's last day there, or 0 if they had none
    # An experiment's users; and for each goal, the sums of what each has done, and of its square. They have no day.
    ENROLLED = 5
    ALL_CLICKS = 6
    ALL_CLICKS_SQUARED = 7
    ALL_PURCHASES = 8
    ALL_PURCHASES_SQUARED = 9
    ALL_REVENUE = 10
    ALL_REVENUE_SQUARED = 11

    @property
    def squared(self) -> "Measure":
        return Measure[f"{self.name}_SQUARED"]


class Count(NamedTuple):
    """Names one sum."""

    arm: int
    measure: int
    day: int = 0
    detail: int = 0


Results = dict[Count, int]


class Terms(NamedTuple):
    """Amounts to add to some counts. Money is in arrays of Python's integers, which cannot overflow."""

    measure: Measure
    arm: Integers
    amount: Array | int
    day: Integers | int = 0
    detail: Integers | int = 0


def difference(added: Sequence[Terms], subtracted: Sequence[Terms]) -> Results:
    """The counts that do not come to zero."""
    signed = [(terms, sign) for some, sign in ((added, 1), (subtracted, -1)) for terms in some if len(terms.arm)]
    if not signed:
        return {}
    arms = np.concatenate([terms.arm for terms, _ in signed])
    keys = np.concatenate([_keys(terms) for terms, _ in signed])
    amounts = np.concatenate([np.full(len(terms.arm), sign) * terms.amount for terms, sign in signed])
    order = np.lexsort((keys, arms))
    heads = np.flatnonzero(run_heads(arms.take(order)) | run_heads(keys.take(order)))
    sums = np.add.reduceat(amounts.take(order), heads)
    changed = np.flatnonzero(sums)
    first = order.take(heads.take(changed))
    rest, detail = np.divmod(keys.take(first), 1 << _DETAIL_BITS)
    measure, day = np.divmod(rest, 1 << _DAY_BITS)
    counts = map(Count, arms.take(first).tolist(), measure.tolist(), day.tolist(), detail.tolist())
    return dict(zip(counts, sums.take(changed).tolist(), strict=True))


def _keys(terms: Terms) -> Integers:
    measure = np.full(len(terms.arm), terms.measure.value << _DAY_BITS)
    keys: Integers = ((measure + terms.day) << _DETAIL_BITS) + terms.detail
    return keys
