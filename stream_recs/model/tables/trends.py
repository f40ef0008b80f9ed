"""Trends: how many users touched each item lately, fading with several half-lives of event time.

A user counts once for an item, at their last touch. A row covers six half-lives of one `Trend`, and its cells
hold a count and a sum of weights that double with each half-life. Fading is then one factor for the whole
row, applied when it is read, and the table is as exact and as free of order as the others.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from stream_recs.api.times import DAY, HOUR, SECOND
from stream_recs.arrays import Cells, Floats, Indexes
from stream_recs.arrays.kernels import helper, kernel
from stream_recs.model.facts import OCCASION
from stream_recs.model.profiles import Profiles
from stream_recs.model.ratings import NEUTRAL
from stream_recs.model.tables.changes import Changes
from stream_recs.model.tables.sparse import Delta, pack


class Trend(IntEnum):
    """The first four count users who rate the item 3 or more."""

    MINUTES = 0
    HOURS = 1
    DAY = 2
    WEEKS = 3
    SHOWN = 4  # counts everyone


HALF_LIVES = np.array([HOUR // 6, 2 * HOUR, DAY, 14 * DAY, DAY])
WITNESSES = 5  # the clock stands where this many users have reached, so that a few wrong ones cannot move it
_HALF_LIVES_PER_ROW = 6
_STEPS = 16
_ROWS_BACK = 2
_SPANS = _HALF_LIVES_PER_ROW * HALF_LIVES
_WEIGHTS = np.rint(_STEPS * 2 ** (np.arange(_HALF_LIVES_PER_ROW * _STEPS) / _STEPS)).astype(np.int64)
_TRENDS = np.arange(len(Trend))
_COUNTS_EVERYONE = _TRENDS == Trend.SHOWN


def trend_change(changes: Changes) -> Delta:
    entries = changes.entries
    entry, trend = ((entries.rating >= NEUTRAL)[:, None] | _COUNTS_EVERYONE).nonzero()
    sign = changes.sign.take(entry)
    period, within = np.divmod(np.maximum(entries.time, 0).take(entry), _SPANS.take(trend))
    weight = _WEIGHTS.take(within * _STEPS // HALF_LIVES.take(trend))
    return Delta.of_cells(period * len(_TRENDS) + trend, entries.item.take(entry), pack(sign, sign * weight))


def latest_users(profiles: Profiles) -> dict[str, int]:
    """The keys of the `WITNESSES` users whose last events are the latest, with the time of each one's in seconds."""
    last = np.zeros(len(profiles.keys), np.int64)
    showings = profiles.trails.showings
    np.maximum.at(last, profiles.facts.owner, profiles.facts.time)
    if len(showings):
        np.maximum.at(last, showings["owner"], showings["occasion"].astype(np.int64) * OCCASION)
    latest = last.argsort()[-WITNESSES:].tolist()
    return {profiles.keys[owner]: last.item(owner) // SECOND for owner in latest if last[owner]}


def clock(latest: Sequence[int], now: int) -> int:
    """The stream's own time: the one that `WITNESSES` users have reached or, if there are fewer, most of them.

    `latest` holds the times of the latest users in seconds, latest first.
    """
    if not latest:
        return 0
    seconds = latest[-1] if len(latest) >= WITNESSES else latest[len(latest) // 2]
    return min(seconds * SECOND, now)


def rows_around(time: int, latest: Sequence[int]) -> tuple[int, ...]:
    """The numbers of each trend's rows for this time, for the periods just before it, and for the `latest` users."""
    times = np.array(latest, np.int64)[:, None] * SECOND
    periods = np.vstack([time // _SPANS + np.arange(-_ROWS_BACK, 1)[:, None], times // _SPANS])
    return tuple(sorted(set((np.maximum(periods, 0) * len(Trend) + _TRENDS).ravel().tolist())))


def faded(numbers: Sequence[int], cells: Cells, rows: Indexes, columns: Indexes, time: int) -> Floats:
    """For each trend and each of some columns, the faded number of users as of `time`.

    The table's rows with these `numbers` stand in those `rows` of the cells.
    """
    period, trend = np.divmod(numbers, len(Trend))
    factors = np.exp2(np.minimum((period * _SPANS[trend] - time) / HALF_LIVES[trend], 0)) / _STEPS
    return _faded(cells, rows, columns, trend, factors)


@helper
def _users(cells: Any, factor: float) -> Any:
    """Of one cell or many. A user whose clock is ahead counts no more than one."""
    return np.minimum((cells >> np.uint64(32)) * factor, cells & np.uint64(0xFFFF_FFFF))


def _plain_faded(cells: Cells, rows: Indexes, columns: Indexes, trend: Indexes, factors: Floats) -> Floats:
    users = np.zeros((len(_TRENDS), len(columns)))
    for index, row in enumerate(rows):
        users[trend[index]] += _users(cells[row].take(columns), factors[index])
    return users


@kernel("uint64[:,:] int64[:] int64[:] int64[:] float64[:]", _plain_faded)
def _faded(cells: Cells, rows: Indexes, columns: Indexes, trend: Indexes, factors: Floats) -> Floats:
    users = np.zeros((len(_TRENDS), len(columns)))
    for index, row in enumerate(rows):
        own = users[trend[index]]
        for at in range(len(columns)):
            own[at] += _users(cells[row, np.uint64(columns[at])], factors[index])
    return users
