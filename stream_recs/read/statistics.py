"""What the tables say of each item, for anyone. Pass these to `view.derived`, which works each out once per commit."""

from collections.abc import Callable
from typing import Self

import numpy as np

from stream_recs.api import times
from stream_recs.arrays import Digests, Floats, Indexes, ItemNumbers, Scores, Times
from stream_recs.arrays.buffers import Growing
from stream_recs.arrays.digests import digests_of
from stream_recs.arrays.grouping import leading, weighted_sum
from stream_recs.model.tables import Table, trends
from stream_recs.model.tables.trends import HALF_LIVES, Trend
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import TableRow
from stream_recs.read.totals import births_of, totals_of
from stream_recs.store.views.lagging import nearly_fresh
from stream_recs.store.views.view import View

_IN_HEAT = [Trend.HOURS, Trend.DAY, Trend.WEEKS]
_OF_WEEKS = HALF_LIVES / HALF_LIVES[Trend.WEEKS]  # each trend's share of the last weeks' users, at a steady rate
_ENOUGH_USERS = 10_000  # in the last weeks, summed over items,
_ENOUGH_SHARE = 0.05  # or else this share of all fans


def recent_births(candidates: Candidates) -> Times:
    """The candidates' `births_of`, which in a large catalogue may be a second old. A newer item is born now."""
    known = nearly_fresh(candidates.view, births_of)
    items = candidates.items
    if len(known) == len(candidates.view.items):
        return known.take(items)
    return np.where(items < len(known), known.take(items, mode="clip"), candidates.view.derived(clock_of))


def clock_of(view: View) -> int:
    """The stream's own time."""
    return trends.clock(latest_times(view), times.now())


def trends_of(view: View, items: ItemNumbers | None = None) -> Floats:
    """A row for each `Trend`: the recent users of these items, or of all."""
    numbers = view.derived(_trend_rows)
    cells, rows = view.dense_rows(Table.TRENDS, np.array(numbers))
    return trends.faded(
        numbers, cells, rows, view.derived(all_items) if items is None else items, view.derived(clock_of)
    )


def all_items(view: View) -> ItemNumbers:
    return np.arange(len(view.items))


def heat_of(view: View) -> Floats:
    """Each item's users in the last two hours or so, plus those of the last day and weeks at the same rate per hour."""
    return weighted_sum(view.derived(trends_of)[_IN_HEAT], np.divide(HALF_LIVES[Trend.HOURS], HALF_LIVES[_IN_HEAT]))


def _trend_rows(view: View) -> tuple[int, ...]:
    return trends.rows_around(view.derived(clock_of), latest_times(view))


def latest_times(view: View) -> list[int]:
    """Those of the last few users to be active, in seconds."""
    return [int(float(time)) for time in view.state.latest.split()]


def recent_users(candidates: Candidates) -> Floats:
    """A row for each `Trend`, and a column for each candidate.

    Where all items together have too few, as after an old export or a holiday, those of a longer past stand in.
    """
    view = candidates.view
    items = candidates.items
    users = view.derived(trends_of).take(items, axis=1) if view.is_narrow else trends_of(view, items)
    of_fans, of_weeks = nearly_fresh(view, _stand_ins)
    if of_fans:
        users += np.outer(of_fans * _OF_WEEKS, totals_of(view).fans[items])
    if of_weeks:
        users[Trend.DAY] += of_weeks * users[Trend.WEEKS]
    return users.astype(np.float32)


def _stand_ins(view: View) -> tuple[float, float]:
    """The share of fans that the last weeks lack, and the share of those weeks' users that the last day then lacks."""
    fans = int(totals_of(view).fans.sum())
    users = view.derived(trends_of).sum(axis=1)
    lacking = max(min(_ENOUGH_SHARE * fans, _ENOUGH_USERS) - users[Trend.WEEKS], 0)
    users += lacking * _OF_WEEKS
    of_weeks = max(_OF_WEEKS[Trend.DAY] / 2 - users[Trend.DAY] / max(users[Trend.WEEKS], 1), 0)
    return lacking / max(fans, 1), of_weeks


def approval_of(view: View, items: ItemNumbers) -> Floats:
    """The logarithm of each item's fans, over those that an ordinary item with as many users has. 0 if untried."""
    totals = totals_of(view)
    expected = totals.users[items] * nearly_fresh(view, _share_of_fans)
    approval: Floats = np.log((totals.fans[items] + 1) / (expected + 1), dtype=np.float32)
    return approval


def _share_of_fans(view: View) -> float:
    totals = totals_of(view)
    return int(totals.fans.sum()) / max(int(totals.users.sum()), 1)


class _Lots:
    """By item number: a digest of its id, and a number from 0 to 1 that follows from that."""

    def __init__(self) -> None:
        self.start([])

    def start(self, names: list[str]) -> None:
        self.names = names
        self.digests = Growing(np.empty(0, np.int64))
        self.lots = Growing(np.empty(0))


def _lots(view: View) -> _Lots:
    kept = view.kept(_Lots)
    if kept.names is not view.items.names:
        kept.start(view.items.names)
    if len(kept.lots.array) < len(kept.names):
        digests = digests_of(kept.names[len(kept.lots.array) :])
        kept.digests.extend(digests)
        kept.lots.extend(digests.view(np.uint64) / 2**64)
    return kept


def lots_of(view: View) -> Floats:
    """What breaks ties between items alike on every server, whatever their numbers and their order of arrival."""
    return _lots(view).lots.array


def item_digests(view: View) -> Digests:
    return _lots(view).digests.array


def best_indexes(view: View, items: ItemNumbers, scores: Scores, count: int) -> Indexes:
    """The indexes of the `count` items with the highest scores, ties by lot, in rising order."""
    return leading(scores + 1e-9 * lots_of(view).take(items), count)


class for_everyone(TableRow):
    """For a signal that is the same for every user. Unless the catalogue is large, it is worked out once a commit."""

    def __init__(self, values: Callable[[Candidates], Scores]) -> None:
        self._values = values

    @classmethod
    def table_of(cls, members: tuple[Self, ...], candidates: Candidates) -> tuple[Floats, Indexes, Indexes]:
        if candidates.view.is_large:
            return (*cls._table(members, candidates), np.arange(len(candidates.items)))
        known = candidates.view.derived(_known_tables)
        if members not in known:
            known[members] = cls._table(members, candidates.context.shared(_every_item))
        return (*known[members], candidates.items)

    @classmethod
    def _table(cls, members: tuple[Self, ...], candidates: Candidates) -> tuple[Floats, Indexes]:
        table = np.array([candidates.shared(member._values) for member in members], np.float32)
        return table, np.arange(len(members))

    def __call__(self, candidates: Candidates) -> Scores:
        return self._values(candidates) if candidates.view.is_large else super().__call__(candidates)


def _known_tables(view: View) -> dict[object, tuple[Floats, Indexes]]:
    return {}


def _every_item(context: Context) -> Candidates:
    return Candidates(context, context.view.derived(all_items))
