"""The values that conditions read: items' attributes, and a query's `params`."""

import math
import re
from collections.abc import Mapping
from numbers import Real

from stream_recs.api import readers
from stream_recs.api.conditions.tree import Scalar

Value = Scalar | list[Scalar] | None
BUILT_IN = ("item", "title", "family", "categories", "age")  # names that conditions read beside the attributes
MAX_ATTRIBUTES = 200
MAX_NAME = 100
MAX_TEXT = 2000
MAX_MEMBERS = 1000
_MAX_PARAMETER_MEMBERS = 10_000
_LARGEST_EXACT = 10**15
_STOCK = re.compile(r"stock|inventory|quantity|qty")


def is_stock(name: str) -> bool:
    """Whether an attribute counts units. Those change often, and say nothing of what an item is like."""
    return bool(_STOCK.search(name.lower()))


def read_attributes(given: object) -> dict[str, Value]:
    """Names are told apart without their letter case. None removes an attribute."""
    attributes = _read_object(given, MAX_MEMBERS)
    if len({name.lower() for name in attributes}) < len(attributes):
        raise ValueError("has two names that differ only in letter case")
    for name in attributes:
        if name.lower() in BUILT_IN:
            raise ValueError(f"has {name!r}, which conditions use for the item's own: choose another name")
    return attributes


def read_params(given: object) -> dict[str, Value]:
    return _read_object(given, _MAX_PARAMETER_MEMBERS)


def _read_object(given: object, most_members: int) -> dict[str, Value]:
    if not isinstance(given, Mapping):
        raise ValueError("must be an object")
    if len(given) > MAX_ATTRIBUTES:
        raise ValueError(f"has more than {MAX_ATTRIBUTES} names")
    values = {}
    for name, value in given.items():
        if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
            raise ValueError(f"has a name that is not printable text of 1 to {MAX_NAME} characters")
        try:
            values[name.strip()] = _read_value(value, most_members)
        except ValueError as cause:
            raise ValueError(f"has a value of {name!r} that {cause}") from None
    return values


def _read_value(value: object, most_members: int) -> Value:
    value = readers.plain_value(value)
    if not isinstance(value, list | tuple | set | frozenset):
        return None if value is None else _read_scalar(value)
    if len(value) > most_members:
        raise ValueError(f"has more than {most_members:,} members")
    return [_read_scalar(readers.plain_value(member)) for member in value]


def _read_scalar(value: object) -> Scalar:
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise ValueError(f"is longer than {MAX_TEXT:,} characters")
        readers.check_unicode(value)
        return str(value)
    if isinstance(value, int):  # a longer one is a code, which a float would round
        return value if abs(value) < _LARGEST_EXACT else _read_scalar(str(value))
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise ValueError("must be a finite number, text, true or false, or a list of those")
