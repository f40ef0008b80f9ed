"""Times and spans of time, as whole microseconds."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LATEST = 253_402_300_799 * SECOND  # the end of the year 9999

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)")
_SPELLINGS = {
    SECOND: "s sec secs second seconds",
    MINUTE: "min mins minute minutes",
    HOUR: "h hour hours",
    DAY: "d day days",
    7 * DAY: "w week weeks",
    365 * DAY // 12: "mo month months",
    365 * DAY: "y year years",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in names.split()}
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?")


def now() -> int:
    return time.time_ns() // 1000


def read_time(value: object, zone: tzinfo = UTC) -> int:
    """Reads ISO 8601 (in `zone` unless it names one), a `datetime`, or a Unix number in s, ms, µs or ns."""
    try:
        if isinstance(value, int | float) and 10**7 <= value < 10**14 and value == int(value):
            value = str(int(value))  # it may be a date, such as 20260501
        if isinstance(value, str):
            value = _from_text(value.strip())
        if isinstance(value, datetime):
            return ((value if value.tzinfo else value.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND
        if isinstance(value, int | float) and value >= 0:
            return from_unix(value)
    except (ValueError, OverflowError):
        pass
    raise ValueError("is not ISO 8601 (2026-05-01T20:15:00Z) or a Unix time")


def _from_text(text: str) -> datetime | float:
    if text.isdigit():
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}") if COMPACT_DATE.fullmatch(text) else int(text)
    if text.endswith(".0") and text[:-2].isdigit():
        return _from_text(text[:-2])
    try:
        # Python would take the point of "1700010112.5" for part of a compact date.
        return float(text) if "." in text and ":" not in text else datetime.fromisoformat(text.upper())
    except ValueError:
        return float(text)


def from_unix(number: float) -> int:
    # The size gives the unit: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
    if number < 1e11:
        return round(number * SECOND)
    if number < 1e14:
        return round(number * 1000)
    return round(number) if number < 1e17 else int(number) // 1000


def write_time(microseconds: int) -> str:
    return (_EPOCH + microseconds * _MICROSECOND).isoformat().replace("+00:00", "Z")


def read_span(text: str) -> int:
    """Reads a length of time such as `90min` or `30d`."""
    match = _SPAN.fullmatch(text.strip().lower())
    if match and match[2] == "m":
        raise ValueError(f"may be minutes or months: write {match[1]}min or {match[1]}mo")
    if not match or match[2] not in _UNITS:
        raise ValueError("is not a span of time such as 45s, 90min, 12h, 30d, 2w, 6mo or 1y")
    return min(round(float(match[1]) * _UNITS[match[2]]), 10_000 * _UNITS["y"])
