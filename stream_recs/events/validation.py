"""Turns raw records or columns into `Events`, setting aside the bad ones with their causes."""

import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.events import fields, times
from stream_recs.events.batch import FIELDS, PUBLISHED, Events

_PLAIN = {str, int, float, type(None)}


@dataclass(frozen=True, slots=True)
class Checked:
    events: Events
    places: Array  # where each of `events` stood in the input
    rejected: dict[int, str]  # the cause, by place in the input


def check_records(records: Sequence[object], types: Collection[str]) -> Checked:
    objects, rejected = as_objects(records)
    present = set(chain.from_iterable(objects))
    columns = {field: [record.get(field) for record in objects] for field in FIELDS + PUBLISHED if field in present}
    return check_columns(columns, len(records), types, rejected)


def as_objects(records: Sequence[Any]) -> tuple[Sequence[Mapping[str, object]], dict[int, str]]:
    """Rejects and blanks the records that are not objects. An exception stands for one that could not be decoded."""
    if set(map(type, records)) == {dict}:
        return records, {}
    rejected = {
        place: str(record) if isinstance(record, Exception) else "an event must be a JSON object"
        for place, record in enumerate(records)
        if not isinstance(record, Mapping)
    }
    return [{} if place in rejected else record for place, record in enumerate(records)], rejected


def check_columns(
    columns: Mapping[str, Sequence[object]], size: int, types: Collection[str], rejected: Mapping[int, str]
) -> Checked:
    """Checks `size` events given field by field, of which some may be `rejected` already."""
    causes = dict(rejected)

    def read(field: str, reader: Callable[[object], object], dtype: type, only: Array | None = None) -> Array:
        # Logs repeat themselves, so each distinct value is read once.
        distinct, codes = _distinct(columns[field]) if field in columns else ([None], np.zeros(size, np.int64))
        clean, complaints = [], {}
        for value in distinct:
            try:
                clean.append(reader(value))
            except ValueError as cause:
                complaints[len(clean)] = fields.complaint(field, value, cause)
                clean.append(0)
        if complaints:
            bad = np.zeros(len(distinct), bool)
            bad[list(complaints)] = True
            places = np.flatnonzero(bad[codes] if only is None else bad[codes] & only)
            for place, code in zip(places.tolist(), codes[places].tolist(), strict=True):
                causes.setdefault(place, complaints[code])
        return np.array(clean, dtype)[codes]

    events = Events(
        user=read("user", fields.read_id, object),
        item=read("item", fields.read_id, object),
        type=(kind := read("type", partial(fields.read_type, types), object)),
        time=read("time", partial(fields.read_event_time, times.now()), np.int64),
        id=read("id", fields.read_optional_id, object),
        seconds=read("seconds", fields.read_amount, float),
        duration=read("duration", fields.read_duration, float),
        quantity=read("quantity", fields.read_quantity, float),
        value=np.where(rates := kind == "rate", read("value", fields.read_rating, float, only=rates), math.nan),
        gift=read("gift", fields.read_gift, bool),
        undated=np.zeros(size, bool),
        log_key=read("_log_key", fields.read_optional_id, object),
        log_row=read("_log_row", fields.read_amount, float),
    )
    if not causes:
        return Checked(events, np.arange(size), {})
    good = np.delete(np.arange(size), list(causes))
    return Checked(events[good], good, dict(sorted(causes.items())))


def _distinct(values: Sequence[object]) -> tuple[list[object], Array]:
    if not set(map(type, values)) <= _PLAIN:
        values = [value if type(value) in _PLAIN else _comparable(value) for value in values]
    return numbered(values)


def _comparable(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.astype("M8[us]").item() if isinstance(value, np.datetime64) else value.item()
    if isinstance(value, str | int | float | datetime) and not isinstance(value, bool):
        return value
    return _Other(reprlib.repr(value))


@dataclass(frozen=True, slots=True)
class _Other:
    """Stands in for a value that cannot be hashed (a list) or would be taken for another (True for 1)."""

    text: str

    def __repr__(self) -> str:
        return self.text
