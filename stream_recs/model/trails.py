"""A user's trail: what they were shown lately, and what they did about it. Like facts, it adds up in any order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from stream_recs.api.list_ids import Arm
from stream_recs.api.times import DAY
from stream_recs.arrays import Array, Counts, Integers, ItemNumbers, Mask, Owners, Records, Times
from stream_recs.arrays.grouping import indexes_in_runs, run_heads
from stream_recs.model.facts import OCCASION

HORIZON = 60 * DAY  # within it, the order of arrival makes no difference
CREDIT_SPAN = 7 * DAY  # from a click to the last purchase that it earns
KEPT_FOR = HORIZON + CREDIT_SPAN
OCCASIONS_KEPT = 8  # for each item
FULL_ATTENTION = 16  # what the first place of a list gets
NO_LIST = -1

# An item was shown on an occasion, at best in a place that gets this much attention.
SHOWING = np.dtype([("owner", "<i4"), ("item", "<u4"), ("occasion", "<i4"), ("attention", "u1")])
# A user had this many impressions from one arm's lists in one day, of which the first was at this time.
DAY_SHOWN = np.dtype([("owner", "<i4"), ("arm", "<i8"), ("time", "<i8"), ("impressions", "<i8")])
# An `Act`, from the list with this arm and serial number, if any. Units and the price are in millionths.
ACTION = np.dtype(
    [
        ("owner", "<i4"),
        ("item", "<u4"),
        ("time", "<i8"),
        ("act", "u1"),
        ("arm", "<i8"),
        ("serial", "<i4"),
        ("units", "<i8"),
        ("price", "<i8"),
        ("currency", "<u2"),
    ]
)


class Act(IntEnum):
    """Of actions at the same time, a click comes first."""

    CLICK = 0  # any positive event from a list, but a purchase
    PURCHASE = 1
    REFUND = 2


@dataclass(frozen=True, slots=True)
class Trails:
    """The trails of some users. Each array is sorted by its fields in turn."""

    showings: Records
    days: Records
    actions: Records

    def __len__(self) -> int:
        return len(self.showings) + len(self.days) + len(self.actions)

    @property
    def parts(self) -> tuple[Records, Records, Records]:
        return self.showings, self.days, self.actions

    @property
    def items(self) -> ItemNumbers:
        return np.append(self.showings["item"], self.actions["item"])

    @property
    def has_lists(self) -> bool:
        """If not, they hold only purchases and refunds, which a click may yet claim."""
        return bool(len(self.days) or (self.actions["arm"] != NO_LIST).any())

    @property
    def has_variants(self) -> bool:
        arms = np.append(self.days["arm"], self.actions["arm"])
        return bool((arms[arms != NO_LIST] % (1 << Arm.EXPERIMENT_SHIFT)).any())

    def plus(self, other: "Trails") -> "Trails":
        if not len(other):
            return self
        return Trails(
            _with(self.showings, other.showings, _showings_added_up),
            _with(self.days, other.days, _days_added_up),
            _with(self.actions, other.actions, _actions_in_order),
        )

    def of_owners(self, kept: Mask) -> "Trails":
        if not len(self):
            return self
        return Trails(*(part.compress(kept.take(part["owner"])) for part in self.parts))

    def with_owners(self, new_owner: Owners) -> "Trails":
        """The owners must keep their order."""
        return Trails(*(_with_field(part, "owner", new_owner.take(part["owner"])) for part in self.parts))

    def renumbered(self, renumber: Callable[[Owners, ItemNumbers], ItemNumbers]) -> Self:
        if not len(self):
            return self
        showings, actions = (
            _with_field(part, "item", renumber(part["owner"], part["item"])) for part in (self.showings, self.actions)
        )
        return replace(self, showings=_showings_added_up(showings), actions=_actions_in_order(actions))

    def since(self, time: int) -> "Trails":
        return Trails(
            self.showings.compress(self.showings["occasion"] >= time // OCCASION),
            self.days.compress(self.days["time"] >= time),
            self.actions.compress(self.actions["time"] >= time),
        )

    def impressions(self, users: int) -> Counts:
        """By owner."""
        return np.bincount(self.days["owner"], self.days["impressions"], users).astype(np.int64)

    def earliest(self, users: int) -> Times:
        """By owner, the time of the oldest entry; or 0 for one who has met no list."""
        times = np.full(users, np.iinfo(np.int64).max)
        for part in (self.days, self.actions):
            np.minimum.at(times, part["owner"], part["time"])
        has_met = np.zeros(users, bool)
        has_met[self.days["owner"]] = True
        has_met[self.actions["owner"].compress(self.actions["arm"] != NO_LIST)] = True
        return np.where(has_met, times.clip(1), 0)


NO_TRAILS = Trails(np.empty(0, SHOWING), np.empty(0, DAY_SHOWN), np.empty(0, ACTION))


def records(dtype: np.dtype[np.void], *columns: Array | int) -> Records:
    """From a column for each field."""
    joined = np.empty(np.size(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        joined[name] = column
    return joined


def pair_keys(part: Records) -> Integers:
    """For each record, the `Ratings.key` of its owner and item."""
    keys: Integers = (part["owner"].astype(np.int64) << 32) | part["item"]
    return keys


def _with_field(part: Records, name: str, column: Array) -> Records:
    changed = part.copy()
    changed[name] = column
    return changed


def _with(known: Records, new: Records, added_up: Callable[[Records], Records]) -> Records:
    return added_up(np.concatenate([known, new])) if len(new) else known


def _sorted(part: Records, columns: Sequence[Array]) -> Records:
    return part.take(np.lexsort(columns[::-1]))


def _showings_added_up(showings: Records) -> Records:
    """One for each of an item's latest occasions."""
    if not len(showings):
        return showings
    # NumPy orders complex numbers by their real part and then their imaginary one, and merges sorted runs quickly.
    keys = pair_keys(showings) + 1j * showings["occasion"]
    order = keys.argsort(kind="stable")
    heads = np.flatnonzero(run_heads(keys.take(order)))
    distinct = showings.take(order.take(heads))
    distinct["attention"] = np.maximum.reduceat(showings["attention"].take(order), heads)
    from_latest = indexes_in_runs(run_heads(pair_keys(distinct)[::-1]))[::-1]
    latest: Records = distinct.compress(from_latest < OCCASIONS_KEPT)
    return latest


def _days_added_up(days: Records) -> Records:
    days = _sorted(days, [days["owner"], days["arm"], days["time"]])
    heads = np.flatnonzero(run_heads(days["owner"]) | run_heads(days["arm"]) | run_heads(days["time"] // DAY))
    return _with_field(days.take(heads), "impressions", np.add.reduceat(days["impressions"], heads))


def _actions_in_order(actions: Records) -> Records:
    later_fields = [actions[name] for name in ("time", "act", "arm", "serial", "price", "currency", "units")]
    return _sorted(actions, [pair_keys(actions), *later_fields])
