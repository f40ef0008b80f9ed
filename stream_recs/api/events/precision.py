"""How exactly an event's time is known, which decides what other times could be the same moment."""

from enum import IntEnum

import numpy as np

from stream_recs.api.times import DAY, HOUR, MINUTE, SECOND
from stream_recs.arrays import Times

_ENOUGH_TIMES = 4
_ENOUGH_ROWS = 20  # fewer than both may all be whole minutes by chance
_EVER = 2**60


class Precision(IntEnum):
    """The numbers are part of the stored format."""

    MICROSECOND = 0
    MILLISECOND = 1
    SECOND = 2
    MINUTE = 3
    HOUR = 4
    DAY = 5
    ARRIVAL = 6  # a live event that came without a time
    UNDATED = 7  # a row that came without a time: it happened at any time before its file was first applied
    UP_TO = 8  # from format 1, which kept only the latest time of any number of events


_UNITS = {
    Precision.DAY: DAY,
    Precision.HOUR: HOUR,
    Precision.MINUTE: MINUTE,
    Precision.SECOND: SECOND,
    Precision.MILLISECOND: 1000,
}
# By precision: the event happened from EARLY before its time until just short of LATE after it.
# Small units may have been rounded or cut, and large ones are cut.
EARLY = np.array([0, 500, SECOND // 2, 0, 0, 0, MINUTE, _EVER, _EVER])
LATE = np.array([1, 1000, SECOND, MINUTE, HOUR, DAY, MINUTE, 1, SECOND])


def precision_of(times: Times) -> Precision:
    """The largest unit of which all the times are whole numbers. An absent time is 0, and is left out."""
    times = times[times != 0]
    common_unit = int(np.gcd.reduce(times))
    found = next((precision for precision, unit in _UNITS.items() if common_unit % unit == 0), Precision.MICROSECOND)
    if found > Precision.SECOND and len(times) < _ENOUGH_ROWS and len(np.unique(times)) < _ENOUGH_TIMES:
        return Precision.SECOND
    return found
