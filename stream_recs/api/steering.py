"""The options by which a site steers a list. Each reader cleans one, or raises ValueError to say what is wrong."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from stream_recs.api import conditions, readers
from stream_recs.api.attributes import MAX_NAME
from stream_recs.api.times import DAY, read_span

MAX_RULES = 100  # of boosts, and of pins
MAX_CAPS = 10
MAX_DAYS = 90
# The browser key may use these only through a placement.
PRIVATE_OPTIONS = ("where", "boost", "pin", "limit_per", "fields", "counting", "within")


class Boost(TypedDict):
    where: str
    by: Annotated[float, Meta(ge=1e-15, le=1e15)]


class Pin(TypedDict):
    item: str
    position: Annotated[int, Meta(ge=1, le=10_000)]


def read_condition(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text")
    readers.check_unicode(value)
    try:
        conditions.parse(value)
    except conditions.ConditionError as error:
        raise ValueError(f"is not valid: {error.located_in(value)}") from None
    return value


def read_boost(value: object) -> dict[str, Any]:
    boost = _object_with(value, "where", "by")
    return boost | {"where": read_condition(boost["where"])}


def read_pin(value: object) -> dict[str, Any]:
    pin = _object_with(value, "item", "position")
    return pin | {"item": readers.read_id(pin["item"])}


def read_caps(value: object) -> dict[str, int]:
    if not isinstance(value, Mapping) or not all(type(most) is int and 0 < most < 10**9 for most in value.values()):
        raise ValueError('must give whole numbers from 1 by name, such as {"brand": 2}')
    if len(value) > MAX_CAPS:
        raise ValueError(f"has more than {MAX_CAPS} names")
    return {read_name(name): most for name, most in value.items()}


def read_name(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > 20 * MAX_NAME:
        raise ValueError("must be the name of an attribute")
    readers.check_unicode(value)
    return value.strip()


def read_days(value: object) -> object:
    if read_span(str(value)) > MAX_DAYS * DAY:
        raise ValueError(f"is longer than {MAX_DAYS} days")
    return value


def _object_with(value: object, *keys: str) -> dict[str, Any]:
    if not isinstance(value, Mapping) or set(value) != set(keys):
        raise ValueError(f"must be an object with {' and '.join(keys)}")
    return dict(value)
