"""Credit: the impressions, clicks, purchases, revenue and users of each arm, by day."""

from collections.abc import Iterator

import numpy as np

from stream_recs.api.list_ids import Arm
from stream_recs.api.times import DAY
from stream_recs.arrays import Array, Integers, Owners, Records, Times
from stream_recs.arrays.grouping import run_heads
from stream_recs.model.results.terms import Measure, Terms
from stream_recs.model.trails import CREDIT_SPAN, NO_LIST, Act, pair_keys


class Credit:
    """What some users' actions come to."""

    def __init__(self, actions: Records) -> None:
        pairs = pair_keys(actions)
        units = _units_kept(actions, pairs)
        stands = np.flatnonzero((actions["act"] == Act.PURCHASE.value) & (units > 0))
        self.clicks = _first_clicks(actions.compress(actions["arm"] != NO_LIST))
        self.purchases = actions.take(stands)  # those that have a unit left
        self.revenues: Array = self.purchases["price"].astype(object) * units.take(stands).astype(object)
        self.arms = _credited_arms(actions, pairs).take(stands)  # of the purchases; `NO_LIST` for one with no credit


def _first_clicks(listed: Records) -> Records:
    """The earliest of the actions of each user, item and list."""
    pairs = pair_keys(listed)
    order = np.lexsort((listed["serial"], listed["arm"], pairs))
    is_first = run_heads(pairs[order]) | run_heads(listed["arm"][order]) | run_heads(listed["serial"][order])
    return listed.take(np.sort(order[is_first]))


def _credited_arms(actions: Records, pairs: Integers) -> Integers:
    """For each action: its own list's arm, or else that of the user's latest click on the item, if that was lately."""
    arm = actions["arm"]
    latest = np.maximum.accumulate(np.arange(len(actions)) * (arm != NO_LIST))
    is_recent = (pairs.take(latest) == pairs) & (actions["time"] - actions["time"].take(latest) <= CREDIT_SPAN)
    return np.where(is_recent, arm.take(latest), NO_LIST)


def _units_kept(actions: Records, pairs: Integers) -> Integers:
    """Each purchase's units, less those refunded. A refund takes from the latest purchases before it."""
    units: Integers = actions["units"].copy()
    act = actions["act"]
    for refund in np.flatnonzero(act == Act.REFUND.value).tolist():
        left = units[refund]
        earlier = refund - 1
        while left and earlier >= 0 and pairs[earlier] == pairs[refund]:
            if act[earlier] == Act.PURCHASE.value:
                taken = min(left, units[earlier])
                units[earlier] -= taken
                left -= taken
            earlier -= 1
    return units


def credit_terms(days: Records, credit: Credit) -> Iterator[Terms]:
    yield Terms(Measure.IMPRESSIONS, days["arm"], days["impressions"], _days(days["time"]))
    yield Terms(Measure.CLICKS, credit.clicks["arm"], 1, _days(credit.clicks["time"]))
    is_credited = credit.arms != NO_LIST
    if is_credited.any():
        arms = credit.arms[is_credited]
        purchases = credit.purchases[is_credited]
        day = _days(purchases["time"])
        yield Terms(Measure.PURCHASES, arms, 1, day)
        yield Terms(Measure.REVENUE, arms, credit.revenues[is_credited], day, purchases["currency"])


def user_terms(days: Records, clicks: Records) -> Iterator[Terms]:
    """For each variant, and for each whole placement.

    A user counts on each of their days, by the gap since the one before. So the users of any span are those whose
    gap reaches back beyond its start.
    """
    owner, arm, time = (np.append(days[name], clicks[name]) for name in ("owner", "arm", "time"))
    within_placement = arm % (1 << Arm.PLACEMENT_SHIFT)
    is_of_experiment = within_placement > 0
    whole = arm - within_placement + Arm.WHOLE
    yield _days_and_gaps(owner, whole, _days(time))
    if is_of_experiment.any():
        yield _days_and_gaps(owner[is_of_experiment], arm[is_of_experiment], _days(time[is_of_experiment]))


def _days_and_gaps(owner: Owners, arm: Integers, day: Integers) -> Terms:
    order = np.lexsort((day, arm, owner))
    arm = arm.take(order)
    day = day.take(order)
    is_first = run_heads(owner.take(order)) | run_heads(arm)
    gap = np.where(is_first, 0, np.diff(day, prepend=0))
    is_new_day = is_first | (gap > 0)
    return Terms(Measure.USERS, arm[is_new_day], 1, day[is_new_day], gap[is_new_day])


def _days(times: Times) -> Integers:
    days: Integers = np.maximum(times, 0) // DAY
    return days
