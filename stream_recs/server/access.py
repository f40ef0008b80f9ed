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
from stream_recs.api.tokens import user_of_token
from stream_recs.server.tokens import BYTES_PER_CALL, EVENTS_BYTES, RateLimit, is_user


class Need(Enum):
    """Which key a call needs."""

    NOTHING = auto()  # health, and pages that hold no data
    EVENTS = auto()  # the API key, the events key or a token
    LISTS = auto()  # the API key, a token or, where no user is named, the browser key
    EVERYTHING = auto()


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = {Need.EVERYTHING: settings.api_key, Need.EVENTS: settings.events_key, Need.LISTS: settings.browser_key}
        self._keys = {need: key.encode() for need, key in keys.items() if key}
        self._origins = settings.allowed_origins
        self._token_secret = settings.token_secret
        self._rate_limit = RateLimit(settings.token_rate)
        if not settings.api_key and not _is_loopback(settings.host):
            raise SettingsError(f"serving on {settings.host} needs STREAM_RECS_API_KEY; only loopback may go without")
        if self._keys and not settings.api_key:
            raise SettingsError("the events key and the browser key need STREAM_RECS_API_KEY to be set too")
        if len(set(self._keys.values())) < len(self._keys):
            raise SettingsError("the API key, the events key and the browser key must differ")
        if settings.token_secret and settings.token_secret in (settings.events_key, settings.browser_key):
            raise SettingsError("the token secret must differ from the keys that pages hold")

    def check(self, request: Request, need: Need) -> None:
        if need is Need.NOTHING:
            return
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        given = key.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        granted = next((role for role, known in self._keys.items() if compare_digest(given, known)), None)
        if granted is None and given and self._token_secret:
            self._check_token(request, need, self._token_secret, given)
            return
        if not self._keys:
            self._check_site(request)
            return
        if granted is None:
            raise HTTPException(401, "Authorization: expected `Bearer` and a valid key", {"WWW-Authenticate": "Bearer"})
        if granted not in (need, Need.EVERYTHING):
            job = "send events" if granted is Need.EVENTS else "ask for lists that name no user"
            raise HTTPException(403, f"Authorization: this key can only {job}")
        request.scope["is_public"] = granted is not Need.EVERYTHING

    def _check_token(self, request: Request, need: Need, secret: str, token: bytes) -> None:
        try:
            user = user_of_token(secret, token)
        except ValueError as cause:
            raise HTTPException(401, f"Authorization: {cause}", {"WWW-Authenticate": "Bearer"}) from None
        if need is Need.EVERYTHING:
            raise HTTPException(403, "Authorization: a token can only send events and ask for lists, as its user")
        size = int(request.headers.get("content-length", EVENTS_BYTES if request.method == "POST" else 0))
        self._rate_limit.charge(user, 1 + min(size, EVENTS_BYTES) // BYTES_PER_CALL)
        request.scope["is_public"] = True
        request.scope["token_user"] = user

    def _check_site(self, request: Request) -> None:
        """Refuses other websites, whose pages can make a browser call loopback directly or by their own name."""
        host = request.headers.get("host", "localhost")
        origin = request.headers.get("origin")
        if not _is_loopback(_name_of(host)):
            raise HTTPException(403, "Host: without STREAM_RECS_API_KEY, only localhost is served")
        if origin and origin != f"http://{host}" and origin not in self._origins and "*" not in self._origins:
            raise HTTPException(403, "Origin: another website may call only if it is in `allowed_origins`")


def is_public(request: Request) -> bool:
    """Whether a checked request came with the browser key, the events key or a token."""
    return bool(request.scope.get("is_public"))


def user_of(request: Request) -> str | None:
    """That of the token that a checked request came with, if any."""
    return request.scope.get("token_user")


def check_public_options(options: Mapping[str, object], token_user: str | None) -> None:
    """A personal list shows what its user saw, and a condition could find out any attribute."""
    if token_user and not is_user(token_user, options.get("user")):
        raise HTTPException(403, "user: a token can ask for lists only as its own user")
    if not token_user and options.get("user") is not None:
        raise HTTPException(403, "user: this key can only ask for lists that name no user")
    for name in PRIVATE_OPTIONS:
        if options.get(name) is not None:
            raise HTTPException(403, f"{name}: this key can use it only through a placement, with `params`")


@lru_cache(maxsize=64)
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
