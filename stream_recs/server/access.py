"""Who may make a call: keys, and the checks that keep other websites out of a server that has none."""

import ipaddress
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs.api.errors import SettingsError
from stream_recs.api.settings import Settings
from stream_recs.api.steering import PRIVATE_OPTIONS


class Need(Enum):
    """Which key a call needs."""

    NOTHING = auto()  # health, and pages that hold no data
    EVENTS = auto()  # the API key or the events key
    LISTS = auto()  # the API key or, where no user is named, the browser key
    EVERYTHING = auto()


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = {Need.EVERYTHING: settings.api_key, Need.EVENTS: settings.events_key, Need.LISTS: settings.browser_key}
        self._keys = {need: key.encode() for need, key in keys.items() if key}
        self._origins = settings.allowed_origins
        if not settings.api_key and not _is_loopback(settings.host):
            raise SettingsError(f"serving on {settings.host} needs STREAM_RECS_API_KEY; only loopback may go without")
        if self._keys and not settings.api_key:
            raise SettingsError("the events key and the browser key need STREAM_RECS_API_KEY to be set too")
        if len(set(self._keys.values())) < len(self._keys):
            raise SettingsError("the API key, the events key and the browser key must differ")

    def check(self, request: Request, need: Need) -> None:
        if need is Need.NOTHING:
            return
        if not self._keys:
            self._check_site(request)
            return
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        given = key.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        granted = next((role for role, known in self._keys.items() if compare_digest(given, known)), None)
        if granted is None:
            raise HTTPException(401, "Authorization: expected `Bearer` and a valid key", {"WWW-Authenticate": "Bearer"})
        if granted not in (need, Need.EVERYTHING):
            job = "send events" if granted is Need.EVENTS else "ask for lists that name no user"
            raise HTTPException(403, f"Authorization: this key can only {job}")
        request.state.is_public = granted is not Need.EVERYTHING

    def _check_site(self, request: Request) -> None:
        """Refuses other websites, whose pages can make a browser call loopback directly or by their own name."""
        host = request.headers.get("host", "localhost")
        origin = request.headers.get("origin")
        if not _is_loopback(_name_of(host)):
            raise HTTPException(403, "Host: without STREAM_RECS_API_KEY, only localhost is served")
        if origin and origin != f"http://{host}" and origin not in self._origins and "*" not in self._origins:
            raise HTTPException(403, "Origin: another website may call only if it is in `allowed_origins`")


def is_public(request: Request) -> bool:
    """Whether a checked request came with the browser key or the events key."""
    return getattr(request.state, "is_public", False)


def check_public_options(options: Mapping[str, object]) -> None:
    """For the browser key: a personal list shows what its user saw, and a condition could find out any attribute."""
    if options.get("user") is not None:
        raise HTTPException(403, "user: this key can only ask for lists that name no user")
    for name in PRIVATE_OPTIONS:
        if options.get(name) is not None:
            raise HTTPException(403, f"{name}: this key can use it only through a placement, with `params`")


def _name_of(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


@lru_cache(maxsize=64)
def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
