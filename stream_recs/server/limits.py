"""What the public keys may ask for. Anyone can read the browser key and the events key from a page."""

from collections.abc import Mapping
from typing import Any

from stream_recs.api.errors import InputError
from stream_recs.api.queries import ListOptions

BROWSER_BYTES = 64 << 10  # of a body
BROWSER_LIMITS = {  # the largest number, or the longest list
    "n": 100,
    "offset": 1000,
    "k": 100,
    "events": 200,
    "items": 200,
    "candidates": 500,
    "exclude": 500,
    "seen_types": 50,
    "lists": 10,
}
NEIGHBOURHOOD_STRATEGIES = ("item-item", "user-user")  # which the browser key may not ask for
EVENTS_PER_CALL = 5000  # with the events key
EVENTS_BYTES = 5 << 20  # of a body, with the events key


def check_browser_lists(given: Mapping[str, Any]) -> None:
    """Refuses a list that is too long, before any of its entries is read."""
    for name, value in given.items():
        if name in BROWSER_LIMITS and isinstance(value, list):
            _check(name, len(value))


def check_browser_query(query: ListOptions) -> None:
    """Checks the options that the request gave. Defaults from the settings are the operator's own choice."""
    for name in query.origin.given:
        value = getattr(query, name)
        if name in BROWSER_LIMITS and isinstance(value, int):
            _check(name, value)
        if name == "strategy" and value in NEIGHBOURHOOD_STRATEGIES:
            raise InputError(f"strategy: {value} is too costly for the browser key: use auto, or the API key")


def _check(name: str, amount: int) -> None:
    if amount > BROWSER_LIMITS[name]:
        raise InputError(f"{name}: the browser key allows at most {BROWSER_LIMITS[name]:,}; more needs the API key")
