"""Prices and currencies. One that cannot be read does not hold its event back: it is marked, and counted."""

import math

from stream_recs.api import readers

UNREADABLE_PRICE = -1.0
UNREADABLE_CURRENCY = "XXX"  # ISO 4217's code for no currency
_MAX_PRICE = 1e12
_LETTERS = 27  # with 0 for none


def read_price(value: object) -> float:
    try:
        price = readers.read_amount(value)
    except ValueError:
        return UNREADABLE_PRICE
    return price if math.isnan(price) or price <= _MAX_PRICE else UNREADABLE_PRICE


def read_currency(value: object) -> str | None:
    if readers.is_absent(value):
        return None
    code = value.strip().upper() if isinstance(value, str) else ""
    return code if len(code) == 3 and code.isascii() and code.isalpha() else UNREADABLE_CURRENCY


def currency_number(code: str | None) -> int:
    """0 for none."""
    return sum((ord(letter) - ord("A") + 1) * _LETTERS**place for place, letter in enumerate(code or ""))


def currency_code(number: int) -> str | None:
    return "".join(chr(ord("A") - 1 + number // _LETTERS**place % _LETTERS) for place in range(3)) if number else None
