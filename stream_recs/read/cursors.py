"""A cursor holds its query's options and a digest of each item that was listed, sealed with a key from the store."""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec import Struct, msgpack
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from stream_recs.api.errors import InputError
from stream_recs.api.queries import ListQuery
from stream_recs.arrays import Digests, Mask
from stream_recs.arrays.grouping import among
from stream_recs.store.views.view import View

L = TypeVar("L", bound=ListQuery)
MAX_ITEMS = 1000  # that the pages of one cursor list together
_DIGEST_BYTES = 5
_NONCE_BYTES = 12
_LARGEST_OPTION = 1000  # in bytes; a larger one has to be given again
_DAMAGED = "cursor: is damaged, or is from another store or from before a restore or rebuild: start from the first page"


class _Cursor(Struct, array_like=True):
    options: dict[str, Any]
    omitted: list[str]  # the names of the options that it cannot hold
    is_public: bool
    is_of_similar: bool
    depth: int
    listed: bytes


def packed_digests(items: Sequence[str]) -> bytes:
    """As `Origin.listed` holds them."""
    return b"".join([xxh3_64_intdigest(item.encode()).to_bytes(8, "little")[:_DIGEST_BYTES] for item in items])


def were_listed(query: ListQuery, digests: Digests) -> Mask:
    """Marks the items, given by the digests of their ids, that the cursor's earlier pages had."""
    packed = np.frombuffer(query.origin.listed, np.uint8).reshape(-1, _DIGEST_BYTES)
    listed = np.pad(packed, ((0, 0), (0, 8 - _DIGEST_BYTES))).view("<i8").ravel()
    return among(digests % (1 << 8 * _DIGEST_BYTES), np.sort(listed))


def cursor_after(view: View, query: ListQuery, items: Sequence[str]) -> str | None:
    """For the page that follows the query's, which has these items."""
    origin = query.origin
    listed = origin.listed + packed_digests(items)
    keys = view.secrets
    if len(listed) >= MAX_ITEMS * _DIGEST_BYTES or not keys:
        return None
    options = {name: getattr(query, name) for name in origin.given if name != "cursor"}
    omitted = [name for name, value in options.items() if name != "user" and not _fits(value)]
    kept = {name: value for name, value in options.items() if name not in omitted}
    plain = msgpack.encode(
        _Cursor(kept, omitted, origin.is_public, origin.is_of_similar, origin.depth + query.n, listed)
    )
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return "C" + urlsafe_b64encode(nonce + _cipher(keys[0]).encrypt(nonce, plain, None)).decode().rstrip("=")


def _fits(option: object) -> bool:
    try:
        return len(msgpack.encode(option)) <= _LARGEST_OPTION
    except (TypeError, ValueError, OverflowError):  # a visit may hold any value
        return False


def continued(view: View, query: L) -> L:
    """The query with the options of its cursor, where it does not give them again."""
    if query.cursor is None:
        return query
    view.refresh()
    cursor = _opened(view, query.cursor)
    given = query.origin.given
    if query.origin.is_public and not cursor.is_public:
        raise InputError("cursor: was made for another key")
    if query.origin.is_of_similar != cursor.is_of_similar:
        raise InputError(
            f"cursor: was made by `{'similar' if cursor.is_of_similar else 'recommend'}`, so give it to that"
        )
    if (query.user or query.origin.is_public) and query.user != cursor.options.get("user"):
        raise InputError("cursor: was made for another user")
    if "offset" in given and query.offset != cursor.options.get("offset", 0):
        raise InputError("offset: cannot change under a cursor")
    for name in cursor.omitted:
        if name not in given:
            raise InputError(f"{name}: is more than a cursor can hold, so give it again")
    options = {name: value for name, value in cursor.options.items() if name not in given}
    names = given | options.keys()
    origin = replace(query.origin, given=names, depth=cursor.depth, listed=cursor.listed + query.origin.listed)
    return replace(query, origin=origin, **options)


def _opened(view: View, text: str) -> _Cursor:
    for key in view.secrets:
        with suppress(ValueError, InvalidTag):
            sealed = urlsafe_b64decode(text[1:] + "==")
            if text == "C" + urlsafe_b64encode(sealed).decode().rstrip("="):
                plain = _cipher(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
                return msgpack.decode(plain, type=_Cursor)
    raise InputError(_DAMAGED)


@lru_cache(maxsize=256)
def _cipher(secret: str) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(sha256(secret.encode()).digest())
