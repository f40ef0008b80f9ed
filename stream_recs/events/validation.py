"""Turns raw records or columns into `Events`, setting aside the bad ones with their causes."""

import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.events import fields, times
from stream_recs.events.batch import FIELDS, Events
from stream_recs.events.precision import precision_of

_PLAIN = {str, int, float, type(None)}


class Column(NamedTuple):
    """Logs repeat themselves, so a column is its distinct values and each row's place among them."""

    values: Sequence[object]
    codes: Array


@dataclass(frozen=True, slots=True)
class Checked:
    events: Events
    places: Array  # where each of `events` stood in the input
    rejected: dict[int, str]  # the cause, by place in the input

    @classmethod
    def join(cls, parts: Sequence[tuple["Checked", Sequence[int]]], rejected: Mapping[int, str]) -> "Checked":
        """Puts together the parts of an input, each with the places that it was taken from."""
        causes = {at[place]: cause for part, at in parts for place, cause in part.rejected.items()} | dict(rejected)
        parts = parts or [(check_records([], ()), [])]
        places = np.concatenate([np.asarray(at, np.int64)[part.places] for part, at in parts])
        events, order = Events.join([part.events for part, _ in parts]), np.argsort(places, kind="stable")
        return cls(events[order], places[order], dict(sorted(causes.items())))


def check_records(
    records: Sequence[object], types: Collection[str], placeholders: Collection[str] = fields.PLACEHOLDER_USERS
) -> Checked:
    objects, rejected = as_objects(records)
    present = set(chain.from_iterable(objects)).intersection(FIELDS)
    columns = {field: column_of([record.get(field) for record in objects]) for field in present}
    return check_columns(columns, len(records), types, placeholders, rejected)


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
    columns: Mapping[str, Column | Array],
    size: int,
    types: Collection[str],
    placeholders: Collection[str],
    rejected: Mapping[int, str],
    skipped: Array | None = None,
) -> Checked:
    """Checks `size` events given field by field. An array has been read already, and some may be `rejected` already."""
    causes, absent = dict(rejected), Column([None], np.zeros(size, np.int64))

    def read(field: str, reader: Callable[[object], object], dtype: type, only: Array | None = None) -> Array:
        column = columns.get(field, absent)
        return read_column(field, column, reader, dtype, causes, only) if isinstance(column, Column) else column

    events = Events(
        user=read("user", partial(fields.read_user, placeholders), object),
        item=read("item", fields.read_id, object),
        type=(kind := read("type", partial(fields.read_type, types), object)),
        time=(time := read("time", partial(fields.read_event_time, times.now()), np.int64)),
        id=read("id", fields.read_optional_id, object),
        seconds=read("seconds", fields.read_amount, float),
        duration=read("duration", fields.read_duration, float),
        quantity=read("quantity", fields.read_quantity, float),
        value=np.where(rates := kind == "rate", read("value", fields.read_rating, float, only=rates), math.nan),
        gift=read("gift", fields.read_gift, bool),
        precision=np.full(size, precision_of(time), np.int8),
        file=np.full(size, None),
        ordinal=np.zeros(size, np.int32),
        sender=np.zeros(size, np.uint16),
    )
    if not causes and (skipped is None or not skipped.any()):
        return Checked(events, np.arange(size), {})
    good = np.ones(size, bool) if skipped is None else ~skipped
    causes = {place: causes[place] for place in sorted(causes) if good[place]}
    good[list(causes)] = False
    return Checked(events[good], np.flatnonzero(good), causes)


def read_column(
    field: str,
    column: Column,
    reader: Callable[[object], object],
    dtype: type,
    causes: dict[int, str],
    only: Array | None = None,
) -> Array:
    """Reads each distinct value once, and adds to `causes`. A ValueError among the values is its rows' cause."""
    clean, complaints = [], {}
    for value in column.values:
        try:
            clean.append(reader(value))
        except ValueError as cause:
            complaints[len(clean)] = str(value) if type(value) is ValueError else fields.complaint(field, value, cause)
            clean.append(0)
    if complaints:
        bad = np.zeros(len(clean), bool)
        bad[list(complaints)] = True
        places = np.flatnonzero(bad[column.codes] if only is None else bad[column.codes] & only)
        for place, code in zip(places.tolist(), column.codes[places].tolist(), strict=True):
            causes.setdefault(place, complaints[code])
    return np.array(clean, dtype).take(column.codes)


def column_of(values: Sequence[object]) -> Column:
    if not set(map(type, values)) <= _PLAIN:
        values = [value if type(value) in _PLAIN else _comparable(value) for value in values]
    return Column(*numbered(values))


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
