"""What one user's token may do: how often it may call, and which events it may send."""

import time
from collections.abc import Mapping

from cachetools import LRUCache
from starlette.exceptions import HTTPException

from stream_recs.api import readers, times
from stream_recs.api.type_names import usual_type

BURST_SECONDS = 10  # a token may use this much of its rate at once
BYTES_PER_CALL = 2 << 10  # a body counts as one more call for each of these
EVENTS_BYTES = 64 << 10
MOST_TIME_OFF = times.HOUR
MOST_QUANTITY = 100
_USERS_REMEMBERED = 100_000


class RateLimit:
    """A token bucket for each user, so that minting more tokens gains nothing."""

    def __init__(self, calls_per_second: float) -> None:
        self._rate = calls_per_second
        self._full_at: LRUCache[str, float] = LRUCache(_USERS_REMEMBERED)  # by user, when their bucket is full again

    def charge(self, user: str, calls: float) -> None:
        now = time.monotonic()
        full_at = max(self._full_at.get(user, now), now)
        if full_at - now > BURST_SECONDS:
            cause = f"Authorization: a token may make {self._rate:g} calls a second"
            raise HTTPException(429, cause, {"Retry-After": str(int(full_at - now - BURST_SECONDS) + 1)})
        self._full_at[user] = full_at + calls / self._rate


def as_event_of(user: str, may_buy: bool, record: object) -> object:
    """The record with the token's user, or else an exception that says why a token cannot send it."""
    if not isinstance(record, Mapping):
        return record
    try:
        _check(user, may_buy, record)
    except ValueError as cause:
        return cause
    return {**record, "user": user}


def _check(user: str, may_buy: bool, event: Mapping[str, object]) -> None:
    if not is_user(user, event.get("user")):
        raise ValueError("user: a token can send events only as its own user")
    if not may_buy and usual_type(str(event.get("type"))) in ("purchase", "refund"):
        raise ValueError("type: a token cannot send a purchase or a refund: send it from your server")
    try:
        time = readers.read_event_time(times.LATEST, event.get("time"))
        quantity = readers.read_quantity(event.get("quantity"))
    except ValueError:
        return  # the usual checks name the field
    if time and abs(time - times.now()) > MOST_TIME_OFF:
        raise ValueError("time: a token's event must be dated within an hour of now, or not at all")
    if quantity > MOST_QUANTITY:
        raise ValueError(f"quantity: a token's may be at most {MOST_QUANTITY}")


def is_user(user: str, given: object) -> bool:
    """Whether a request names this user, or none."""
    try:
        return readers.read_optional_id(given) in (None, user)
    except ValueError:
        return False
