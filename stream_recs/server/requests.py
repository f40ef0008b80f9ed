"""Reading a request's parameters and body, within limits."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs.api import queries
from stream_recs.api.decoding import check_depth, decode_body
from stream_recs.api.errors import InputError
from stream_recs.api.options import options_of, read_query, repeats

MAX_BODY_BYTES = 32 << 20
SMALL_BYTES = 64 << 10  # the server's own process parses this much without holding up its other threads


def query_in_url(request: Request, kind: type[queries.Q]) -> queries.Q:
    """The checked query that a request's parameters give, with no defaults from the settings."""
    return read_query(kind, parameters_in(request.scope["query_string"], kind))


def parameters_in(query_string: bytes, kind: type[queries.Query]) -> dict[str, Any]:
    """Each parameter's text, or a list of texts if it is repeated."""
    try:
        given = parse_qs(query_string.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("query: is not percent-encoded UTF-8") from None
    options = options_of(kind)
    for name, values in given.items():
        if len(values) > 1 and name in options and not repeats(options[name]):
            raise InputError(f"{name}: is given more than once")
    return {name: values if len(values) > 1 else values[0] for name, values in given.items()}


def options_in(body: bytes) -> dict[str, Any]:
    """The options in a JSON body, which may be empty."""
    try:
        check_depth(body)
        return msgspec.json.decode(body, type=dict[str, Any]) if body else {}
    except (msgspec.MsgspecError, ValueError) as error:
        raise InputError(f"body: expected a JSON object: {error}") from None


def records_in(body: bytes) -> Sequence[object]:
    """The object or the objects in a body."""
    try:
        return decode_body(body)
    except ValueError as error:
        raise InputError(str(error)) from None


async def body_of(request: Request, most_bytes: int = MAX_BODY_BYTES) -> bytes:
    """Reads the whole body. `connections.py` bounds how long that takes, and the size of all unfinished ones."""
    _check_size(int(request.headers.get("content-length", 0)), most_bytes)
    body = bytearray()
    async for part in request.stream():
        body += part
        _check_size(len(body), most_bytes)
    return bytes(body)


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        limit = f"{most_bytes >> 20} MiB" if most_bytes >= 1 << 20 else f"{most_bytes >> 10} KiB"
        raise HTTPException(413, f"body: larger than {limit}, the limit for this call and key: send less at a time")
