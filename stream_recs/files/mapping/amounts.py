"""Lengths of time and sums of money, as tools write them."""

import re

_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")
_GO_DURATION = re.compile(r"(?=\d)(?:(\d+)d ?)?(?:(\d+)h ?)?(?:(\d+)m ?)?(?:(\d+(?:\.\d+)?)s)?")
_CURRENCY = r"[A-Z]{3}|[$€£¥₹]"
_MONEY = re.compile(rf"({_CURRENCY})?\s?([-+]?[\d.,'\s]*\d)\s?({_CURRENCY})?")
_SYMBOLS = {"€": "EUR", "£": "GBP", "₹": "INR"}  # the others stand for several currencies


def seconds_in(value: object) -> float | None:
    """Those of `1:48:22`, `3:25`, `3m25s` or `PT3M25S`; None for anything else."""
    if not isinstance(value, str) or value.isdecimal():
        return None
    text = value.strip()
    match = _CLOCK.fullmatch(text) or _ISO_DURATION.fullmatch(text) or _GO_DURATION.fullmatch(text)
    if not match:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def split_money(value: object) -> tuple[object, str | None]:
    """The amount of `12.00 USD` or `€12`, and its currency if that can be told. Anything else is left as it is."""
    match = _MONEY.fullmatch(value.strip()) if isinstance(value, str) else None
    if not match:
        return value, None
    currency = match[1] or match[3] or ""
    return match[2], currency if currency.isalpha() else _SYMBOLS.get(currency)
