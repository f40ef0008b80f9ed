"""Tokens, with which a page sends events and asks for lists as one user. Each is a JWT, signed with HS256."""

import secrets
import time
import warnings
from base64 import urlsafe_b64encode
from functools import lru_cache

import jwt

from stream_recs.api import readers
from stream_recs.api.errors import InputError
from stream_recs.api.times import SECOND, read_span

SHORTEST_SAFE_SECRET = 32
_ALGORITHM = "HS256"
warnings.filterwarnings("ignore", "The HMAC key is")  # for each token; a server says so once, as it starts


def mint_token(secret: str, user: str | int | None = None, *, valid_for: str = "1h") -> str:
    """A token for the user, or else for a new guest with a random id."""
    try:
        subject = (
            f"guest-{secrets.token_hex(12)}" if user is None else readers.read_user(readers.PLACEHOLDER_USERS, user)
        )
    except ValueError as cause:
        raise InputError(readers.complaint("user", user, cause)) from None
    try:
        expiry = int(time.time()) + read_span(valid_for) // SECOND
    except ValueError as cause:
        raise InputError(readers.complaint("valid_for", valid_for, cause)) from None
    return jwt.encode({"sub": subject, "exp": expiry}, key_of(secret), _ALGORITHM)


def user_of_token(secret: str, token: str | bytes) -> str:
    """Raises `ValueError`, with the cause, unless the token is valid now."""
    try:
        claims = jwt.decode(
            token, key_of(secret), [_ALGORITHM], {"require": ["sub", "exp"], "verify_sub": False, "verify_iat": False}
        )
    except jwt.ExpiredSignatureError:
        raise ValueError("the token has expired") from None
    except jwt.InvalidTokenError as error:
        raise ValueError(f"it is no valid key, and no valid token: {error}") from None
    try:
        return readers.read_user(readers.PLACEHOLDER_USERS, claims["sub"])
    except ValueError as cause:
        raise ValueError(f"the token's {readers.complaint('sub', claims['sub'], cause)}") from None


@lru_cache(maxsize=8)
def key_of(secret: str) -> jwt.PyJWK:
    return jwt.PyJWK({"kty": "oct", "k": urlsafe_b64encode(secret.encode()).decode().rstrip("=")}, _ALGORITHM)
