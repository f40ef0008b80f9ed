"""Reading a request's parameters and body, within limits."""

from typing import Any
from urllib.parse import parse_qs

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs import queries
from stream_recs.errors import InputError
from stream_recs.events.decoding import decode_body
from stream_recs.web.posts import Unreadable

MAX_BODY_BYTES = 32 << 20


def parameters_of(request: Request, kind: type[queries.Query]) -> dict[str, Any]:
    try:
        given = parse_qs(request.scope["query_string"].decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("query: is not percent-encoded UTF-8") from None
    options = queries.options_of(kind)
    if twice := [
        name for name in given if len(given[name]) > 1 and name in options and not queries.repeats(options[name])
    ]:
        raise InputError(f"{twice[0]}: is given more than once")
    return {name: values if len(values) > 1 else values[0] for name, values in given.items()}


async def options_in(request: Request) -> dict[str, Any]:
    body = await body_of(request)
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"body: expected a JSON object: {error}") from None


async def records_in(request: Request) -> list[object]:
    body = await body_of(request)
    try:
        return decode_body(body)
    except ValueError as error:
        raise HTTPException(*Unreadable.of(error)) from None


async def body_of(request: Request) -> bytes:
    too_large = HTTPException(413, f"body: larger than {MAX_BODY_BYTES >> 20} MiB: send smaller batches")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
