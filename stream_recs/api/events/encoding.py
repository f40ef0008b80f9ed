"""Valid events back to JSON, for sending on."""

import msgspec
import numpy as np

from stream_recs.api.events.batch import FIELDS, Events
from stream_recs.api.times import write_time

_PLAINLY_MICROSECONDS = 10**14  # a smaller number would be read as milliseconds or seconds
# `ordinal` is read only beside a `LogFile`.
_Line = msgspec.defstruct(
    "_Line", [(name, object, None) for name in (*FIELDS, "ordinal")], omit_defaults=True, gc=False
)


def encode_lines(events: Events) -> list[bytes]:
    """One line of NDJSON for each event, without its newline."""
    columns = [_values(events, name) for name in FIELDS]
    ordinals = [ordinal or None for ordinal in events.ordinal.tolist()]
    return list(map(msgspec.json.Encoder().encode, map(_Line, *columns, ordinals)))


def _values(events: Events, name: str) -> list[object]:
    """A field's values, with None for those that need not be sent."""
    column = getattr(events, name)
    if name == "time":
        return [time if time >= _PLAINLY_MICROSECONDS else _early(time) for time in column.tolist()]
    field = FIELDS[name]
    is_default = np.zeros(len(column), bool)
    if field.dtype is float:
        is_default |= np.isnan(column)
    if field.dtype is not object and not field.only_of_type:
        is_default |= column == field.read(None)
    values: list[object] = np.where(is_default, np.array(None), column).tolist()
    return values


def _early(time: int) -> str | None:
    return write_time(time) if time else None
