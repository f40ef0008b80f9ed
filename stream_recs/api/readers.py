"""Readers for single fields. Each returns the clean value, or raises ValueError to say what is wrong with it."""

import math
import reprlib
import sys
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from stream_recs.api import list_ids
from stream_recs.api.fields import MAX_ID_LENGTH
from stream_recs.api.times import DAY, SECOND, read_time
from stream_recs.api.type_names import usual_type

PLACEHOLDER_USERS = ("undefined", "null", "None", "NaN", "[object Object]", "(not set)")
RETRY_ID = "~retry-"  # starts the ids that clients make up, which no export has
UNREADABLE_LIST = "?"
_TRUE = ("true", "t", "yes", "y", "1")
_FALSE = ("false", "f", "no", "n", "0")


def is_absent(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def plain_value(value: Any) -> Any:
    """A value of NumPy's or pandas's as Python's own. NaN, NaT and NA become None."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        value = (value.astype("M8[us]") if value.dtype.kind == "M" else value).tolist()
    if isinstance(value, Decimal):
        value = float(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def whole(value: object) -> object:
    """17850.0 as 17850."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def complaint(field: str, value: object, cause: object) -> str:
    return f"{field}: {cause}" if is_absent(value) else f"{field}: {reprlib.repr(value)} {cause}"


def read_id(value: object) -> str:
    """Users and items recur, so each is held once however many events name it."""
    if type(value) is str and value.isalnum() and len(value) <= MAX_ID_LENGTH:  # as most are
        return sys.intern(value)
    return sys.intern(_read_text(value))


def read_user(placeholders: Collection[str], value: object) -> str:
    """A placeholder is what a bug sends for an unknown user. As an id, it would give strangers one history."""
    user = read_id(value)
    if user in placeholders:
        raise ValueError("is a placeholder and not a user's id: send a guest's own id, or see `placeholder_users`")
    return user


def _read_text(value: object) -> str:
    if isinstance(value, str):
        text = value.strip()
    elif isinstance(number := whole(plain_value(value)), int):
        text = str(int(number))
    elif number is None:
        raise ValueError("is missing")
    else:
        raise ValueError("must be text or a whole number")
    if not text:
        raise ValueError("is empty")
    if len(text) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than {MAX_ID_LENGTH} characters")
    check_unicode(text)
    return str(text)


def check_unicode(text: str) -> None:
    if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError("is not valid Unicode")


def read_optional_id(value: object) -> str | None:
    return None if is_absent(value) else _read_text(value)


def read_list(value: object) -> str | None:
    """One that is no list's id does not hold its event back: it is marked, and counted."""
    if is_absent(value):
        return None
    text = value.strip() if isinstance(value, str) else ""
    return text if len(text) <= list_ids.MAX_LENGTH and list_ids.read_list_id(text) else UNREADABLE_LIST


def read_type(known: Collection[str], value: object) -> str:
    if is_absent(value):
        raise ValueError("is missing")
    name = value.strip().lower() if isinstance(value, str) else ""
    if name not in known:
        name = usual_type(name)
    if name not in known:
        raise ValueError(f"is unknown; the types are {', '.join(known)}")
    return name


def read_event_time(now: int, value: object) -> int:
    if isinstance(value, int | float) and 1e8 <= value < 1e11:  # the usual Unix seconds, which cannot be a date
        return not_ahead(now, round(value * SECOND))
    return 0 if is_absent(value) else not_ahead(now, read_time(value))


def not_ahead(now: int, time: int) -> int:
    if time > now + DAY:
        raise ValueError("is more than a day in the future")
    return time


def read_number(value: object) -> float:
    """NaN stands for absent, so a NaN that was given is refused."""
    if is_absent(value):
        return math.nan
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise ValueError("is not a number") from None
    if not math.isfinite(number):
        raise ValueError("is not a finite number")
    return number


def read_amount(value: object) -> float:
    amount = read_number(value)
    if amount < 0:
        raise ValueError("must not be negative")
    return amount


def read_duration(value: object) -> float:
    return read_amount(value) or math.nan  # players log 0 for a length that they do not know


def read_quantity(value: object) -> float:
    quantity = read_number(value)
    if quantity <= 0:
        raise ValueError("must be more than 0")
    return 1.0 if math.isnan(quantity) else quantity


def read_rating(value: object) -> float:
    rating = read_number(value)
    if math.isnan(rating):
        raise ValueError("is missing; a rate event needs one from 0 to 5")
    if not 0 <= rating <= 5:
        raise ValueError("must be from 0 to 5")
    return rating


def read_flag(value: object) -> bool:
    return not is_absent(value) and read_truth(value)


def read_truth(value: object) -> bool:
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _TRUE + _FALSE:
        raise ValueError("must be true or false")
    return word in _TRUE
