"""Valid events back to JSON, for sending on."""

import msgspec
import numpy as np

from stream_recs.api.events.batch import Events
from stream_recs.api.events.times import write_time

_PLAINLY_MICROSECONDS = 10**14  # a smaller number would be read as milliseconds or seconds


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    user: str
    item: str
    type: str
    time: int | str | None = None
    id: str | None = None
    seconds: float | None = None
    duration: float | None = None
    quantity: float | None = None
    value: float | None = None
    gift: bool = False
    ordinal: int = 0  # read only beside a `LogFile`


def encode_lines(events: Events) -> list[bytes]:
    """One line of NDJSON for each event, without its newline."""
    time = [one if one >= _PLAINLY_MICROSECONDS else write_time(one) if one else None for one in events.time.tolist()]
    numbers = (events.seconds, events.duration, np.where(events.quantity == 1, np.nan, events.quantity), events.value)
    amounts = (np.where(np.isnan(column), np.array(None), column) for column in numbers)
    lines = map(
        _Line,
        events.user,
        events.item,
        events.type,
        time,
        events.id,
        *amounts,
        events.gift.tolist(),
        events.ordinal.tolist(),
    )
    return list(map(msgspec.json.Encoder().encode, lines))
