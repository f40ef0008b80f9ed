"""Turns raw records or columns into `Events`, setting aside the bad ones with their causes."""

import math
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stream_recs.api import readers, times
from stream_recs.api.events.batch import FIELDS, Events
from stream_recs.api.events.precision import precision_of
from stream_recs.arrays import Array, Indexes, Mask
from stream_recs.arrays.grouping import numbered

_PLAIN = {str, int, float, type(None)}


class Column(NamedTuple):
    """Logs repeat themselves, so a column is its distinct values and each row's index among them."""

    values: Sequence[object]
    codes: Indexes


@dataclass(frozen=True, slots=True)
class Checked:
    events: Events
    indexes: Indexes  # where each of `events` stood in the input
    rejected: dict[int, str]  # the cause, by index in the input

    @classmethod
    def join(cls, parts: Sequence[tuple["Checked", Sequence[int]]], rejected: Mapping[int, str]) -> "Checked":
        """Puts together the parts of an input, each with the indexes that it was taken from."""
        causes = {at[index]: cause for part, at in parts for index, cause in part.rejected.items()} | dict(rejected)
        parts = parts or [(check_records([], ()), [])]
        indexes = np.concatenate([np.asarray(at, np.int64)[part.indexes] for part, at in parts])
        events = Events.join([part.events for part, _ in parts])
        order = np.argsort(indexes, kind="stable")
        return cls(events[order], indexes[order], dict(sorted(causes.items())))


def check_records(
    records: Sequence[object], types: Collection[str], placeholders: Collection[str] = readers.PLACEHOLDER_USERS
) -> Checked:
    objects, rejected = as_objects(records)
    present = FIELDS.keys() & set().union(*objects)
    columns = {field: column_of([record.get(field) for record in objects]) for field in present}
    return check_columns(columns, len(records), types, placeholders, rejected)


def as_objects(records: Sequence[Any]) -> tuple[Sequence[Mapping[str, object]], dict[int, str]]:
    """Rejects and blanks the records that are not objects. An exception stands for one that could not be decoded."""
    if set(map(type, records)) == {dict}:
        return records, {}
    rejected = {
        index: str(record) if isinstance(record, Exception) else "an event must be a JSON object"
        for index, record in enumerate(records)
        if not isinstance(record, Mapping)
    }
    return [{} if index in rejected else record for index, record in enumerate(records)], rejected


def check_columns(
    columns: Mapping[str, Column | Array],
    size: int,
    types: Collection[str],
    placeholders: Collection[str],
    rejected: Mapping[int, str],
    skipped: Mask | None = None,
) -> Checked:
    """Checks `size` events given field by field. An array has been read already, and some may be `rejected` already."""
    causes = dict(rejected)
    absent = Column([None], np.zeros(size, np.int64))
    needed = {"placeholders": placeholders, "types": types, "now": times.now()}
    read: dict[str, Array] = {}
    for name, field in FIELDS.items():
        column = columns.get(name, absent)
        reader = partial(field.read, needed[field.needs]) if field.needs else field.read
        if not isinstance(column, Column):
            read[name] = column
        elif field.only_of_type:
            is_of_type = read["type"] == field.only_of_type
            read[name] = np.where(is_of_type, read_column(name, column, reader, float, causes, is_of_type), math.nan)
        else:
            read[name] = read_column(name, column, reader, field.dtype, causes)
    events = Events(
        **read,
        precision=np.full(size, precision_of(read["time"]), np.int8),
        file=np.full(size, None),
        ordinal=np.zeros(size, np.int32),
        sender=np.zeros(size, np.uint16),
    )
    if not causes and (skipped is None or not skipped.any()):
        return Checked(events, np.arange(size), {})
    good = np.ones(size, bool) if skipped is None else ~skipped
    causes = {index: causes[index] for index in sorted(causes) if good[index]}
    good[list(causes)] = False
    return Checked(events[good], np.flatnonzero(good), causes)


def read_column(
    field: str,
    column: Column,
    reader: Callable[[object], object],
    dtype: type,
    causes: dict[int, str],
    only: Mask | None = None,
) -> Array:
    """Reads each distinct value once, and adds to `causes`. A ValueError among the values is its rows' cause."""
    clean = []
    complaints = {}
    for value in column.values:
        try:
            clean.append(reader(value))
        except ValueError as cause:
            complaints[len(clean)] = str(value) if type(value) is ValueError else readers.complaint(field, value, cause)
            clean.append(0)
    if complaints:
        bad = np.zeros(len(clean), bool)
        bad[list(complaints)] = True
        indexes = np.flatnonzero(bad[column.codes] if only is None else bad[column.codes] & only)
        for index, code in zip(indexes.tolist(), column.codes[indexes].tolist(), strict=True):
            causes.setdefault(index, complaints[code])
    return np.array(clean, dtype).take(column.codes)


def column_of(values: Sequence[object]) -> Column:
    if not set(map(type, values)) <= _PLAIN:
        values = [value if type(value) in _PLAIN else _comparable(value) for value in values]
    distinct, codes = numbered(values)
    return Column([None if value != value else value for value in distinct], codes)  # NaN is an empty cell


def _comparable(value: object) -> object:
    value = readers.plain_value(value)
    if type(value) is date:
        return value.isoformat()
    if isinstance(value, str | int | float | datetime | None) and not isinstance(value, bool):
        return value
    return _Other(reprlib.repr(value))


@dataclass(frozen=True, slots=True)
class _Other:
    """Stands in for a value that cannot be hashed (a list) or would be taken for another (True for 1)."""

    text: str

    def __repr__(self) -> str:
        return self.text
