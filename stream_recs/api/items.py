"""The fields of an item in the catalogue, and the checks of entries that are put."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import msgspec

from stream_recs.api import readers, times
from stream_recs.api.attributes import MAX_ATTRIBUTES, read_attributes
from stream_recs.api.decoding import check_depth
from stream_recs.api.events.validation import as_objects
from stream_recs.api.fields import ID, TIME, TRUTH, Field

Entry = tuple[str, Mapping[str, Any]]  # an item and some of its fields; None removes one
MAX_TITLE = 1000
MAX_DESCRIPTION = 100_000
MAX_VECTOR = 4096
MAX_CATEGORIES = 100
MAX_DATA_BYTES = 4096
_LARGEST_COMPONENT = 1e15


def check_entries(records: Sequence[object]) -> tuple[list[Entry], dict[int, str]]:
    """The good entries, and by index the cause of each bad one. Unknown fields are ignored beside a known one."""
    objects, rejected = as_objects(records)
    entries = []
    for index, record in enumerate(objects):
        try:
            if index not in rejected:
                entries.append(_entry(record))
        except ValueError as cause:
            rejected[index] = str(cause)
    return entries, dict(sorted(rejected.items()))


def _entry(record: Mapping[str, object]) -> Entry:
    record = {name: readers.plain_value(value) for name, value in record.items()}
    item = str(_read(record, "item", readers.read_id))
    if len(record) > 1 and record.keys().isdisjoint(ITEM_FIELDS):
        unknown = next(name for name in record if name != "item")
        raise ValueError(readers.complaint("field", unknown, f"is unknown; the fields are {', '.join(ITEM_FIELDS)}"))
    given = [name for name in ITEM_FIELDS if name in record]
    return item, {name: None if record[name] is None else _read(record, name, ITEM_FIELDS[name].read) for name in given}


def _read(record: Mapping[str, object], name: str, reader: Callable[[object], object]) -> object:
    try:
        return reader(record.get(name))
    except ValueError as cause:
        raise ValueError(readers.complaint(name, record.get(name), cause)) from None


def _text(limit: int, value: object) -> str | None:
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise ValueError("must be text")
    text = str(value).strip()
    if len(text) > limit:
        raise ValueError(f"is longer than {limit:,} characters")
    _json(text)
    return text or None


def _categories(value: object) -> list[str]:
    names = list(value) if isinstance(value, list | tuple | set) else [value]
    if len(names) > MAX_CATEGORIES:
        raise ValueError(f"has more than {MAX_CATEGORIES}")
    return list(dict.fromkeys(map(readers.read_id, names)))


def _time(value: object) -> int | None:
    time = times.read_time(value)
    if time > times.LATEST:
        raise ValueError("is after the year 9999")
    return time or None


def _data(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError("must be an object")
    text = _json(value)
    if len(text) > MAX_DATA_BYTES or text.count(b"[") + text.count(b"{") > 200:
        raise ValueError(f"is larger than {MAX_DATA_BYTES:,} bytes, or has more than 200 lists and objects")
    check_depth(text)
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(f"is not plain JSON: {error}") from None


def _vector(numbers: object) -> list[float]:
    if not isinstance(numbers, list | tuple) or not all(isinstance(one, Real) for one in numbers):
        raise ValueError("must be a list of numbers")
    if not 0 < len(numbers) <= MAX_VECTOR:
        raise ValueError(f"must have from 1 to {MAX_VECTOR:,} numbers")
    if not all(abs(one) < _LARGEST_COMPONENT for one in numbers):
        raise ValueError("must hold only finite numbers of ordinary size")
    return [float(f"{float(one):.6g}") for one in numbers]


def _json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, UnicodeError, RecursionError, OverflowError):
        raise ValueError("is not valid Unicode, or not plain JSON") from None


ITEM_FIELDS = {
    "title": Field(
        "It appears in replies and explanations.", {"type": "string", "maxLength": MAX_TITLE}, partial(_text, MAX_TITLE)
    ),
    "description": Field(
        "Its start helps to tell which items are alike.",
        {"type": "string", "maxLength": MAX_DESCRIPTION},
        partial(_text, MAX_DESCRIPTION),
    ),
    "categories": Field(
        "Letter case is ignored.", {"type": "array", "items": ID, "maxItems": MAX_CATEGORIES}, _categories
    ),
    "family": Field("Items with the same one are variants of one product.", ID, readers.read_optional_id),
    "attributes": Field(
        "For conditions. A key that is given replaces the stored one, and null removes it.",
        {"type": "object", "maxProperties": MAX_ATTRIBUTES},
        read_attributes,
    ),
    "available": Field("`false` keeps the item off every list.", TRUTH, readers.read_truth),
    "published": Field("The item is listed from this time on.", TIME, _time),
    "expires": Field("The item is listed until this time.", TIME, _time),
    "data": Field(f"Up to {MAX_DATA_BYTES:,} bytes, which replies repeat.", {"type": "object"}, _data),
    "vector": Field(
        "An embedding of your own. Those of the same length are compared.",
        {"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": MAX_VECTOR},
        _vector,
    ),
}
