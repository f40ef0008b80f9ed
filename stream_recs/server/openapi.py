"""The OpenAPI document, made from the table of calls and the types of their queries and replies."""

from collections.abc import Sequence
from typing import Any

import msgspec

import stream_recs
from stream_recs.api import queries, replies
from stream_recs.api.events import TYPES
from stream_recs.api.events.readers import MAX_ID_LENGTH
from stream_recs.api.items import MAX_CATEGORIES, MAX_DATA_BYTES, MAX_TITLE
from stream_recs.server.access import Need
from stream_recs.server.calls import Call

Json = dict[str, Any]
_ID = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_LENGTH}
_EVENT = {
    "type": "object",
    "required": ["user", "item", "type"],
    "properties": {
        "user": _ID,
        "item": _ID,
        "type": {"type": "string", "description": f"{', '.join(TYPES)}, or one that the settings declare."},
        "time": {"type": ["string", "number"], "description": "ISO 8601 or a Unix time. By default, now."},
        "id": _ID | {"description": "Makes a retry safe: the same user, item, type and id count once."},
        "seconds": {"type": "number", "minimum": 0, "description": "Time spent on the page, or played."},
        "duration": {"type": "number", "minimum": 0, "description": "The item's full length, in seconds."},
        "quantity": {"type": "number", "exclusiveMinimum": 0, "description": "Plays, visits or units. By default 1."},
        "value": {"type": "number", "description": "The rating of a rate event, from 0 to 5."},
        "gift": {"type": "boolean", "description": "A purchase for someone else."},
    },
    "examples": [{"user": "amy", "item": "phoenix", "type": "play", "seconds": 201, "duration": 214, "id": "e-17"}],
}
_TIME = {"type": ["string", "number", "null"], "description": "ISO 8601 or a Unix time."}
_ENTRY = {
    "type": "object",
    "description": "A field that is given replaces the stored one, and null removes it.",
    "required": ["item"],
    "properties": {
        "item": _ID,
        "title": {"type": ["string", "null"], "maxLength": MAX_TITLE},
        "categories": {"type": ["array", "null"], "items": _ID, "maxItems": MAX_CATEGORIES},
        "available": {"type": ["boolean", "null"]},
        "published": _TIME,
        "expires": _TIME,
        "data": {"type": ["object", "null"], "description": f"Up to {MAX_DATA_BYTES:,} bytes, which replies repeat."},
    },
    "examples": [{"item": "phoenix", "title": "Phoenix", "categories": ["pop"], "available": True}],
}


class Error(msgspec.Struct):
    error: str


def openapi(calls: Sequence[Call]) -> Json:
    types = [
        Error,
        replies.ItemsRefusal,
        queries.MergeQuery,
        replies.Refusal,
        replies.PartialReceipt,
        queries.GuestQuery,
        *(call.reply for call in calls),
    ]
    references, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    reference = dict(zip(types, references, strict=True))
    paths: Json = {}
    for call in calls:
        paths.setdefault(call.path, {})[call.method.lower()] = _operation(call, reference)
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-recs", "version": stream_recs.__version__, "description": stream_recs.__doc__},
        "paths": paths,
        "components": {
            "schemas": schemas | {"Event": _EVENT, "Entry": _ENTRY},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(call: Call, reference: dict[type, Json]) -> Json:
    answers = {
        "200": ("Done.", call.reply),
        "4XX": ("The request is wrong, too large or not allowed.", Error),
        "503": ("The store cannot serve it now.", Error),
    }
    operation: Json = {"summary": call.summary, "parameters": []}
    if call.query and (call.method in ("GET", "DELETE") or call.query is queries.RowsQuery):
        operation["parameters"] = _parameters(call.query)
    elif call.query:
        operation["requestBody"] = {"content": {"application/json": {"schema": reference[call.query]}}}
    if call.need is not Need.NOTHING:
        operation["security"] = [{"key": []}, {}]
    record = (
        {"/v1/events": "Event", "/v1/rows": "Event", "/v1/items": "Entry"}.get(call.path)
        if call.method != "GET"
        else None
    )
    if record:
        one = {"$ref": f"#/components/schemas/{record}"}
        operation["requestBody"] = {
            "content": {
                "application/json": {"schema": {"oneOf": [one, {"type": "array", "items": one}]}},
                "application/x-ndjson": {"schema": {"type": "string"}},
            }
        }
        answers["422"] = ("Every entry was rejected.", replies.ItemsRefusal)
    if call.reply is replies.Receipt:
        answers["202"] = ("Written to Kafka, for a worker to apply.", replies.Receipt)
        answers["422"] = ("Every event was rejected.", replies.Refusal)
        answers["503"] = ("Some events were not stored.", replies.PartialReceipt)
    operation["responses"] = {
        status: {"description": meaning, "content": {"application/json": {"schema": reference[reply]}}}
        for status, (meaning, reply) in sorted(answers.items())
    }
    if call.reply is bytes:
        operation["responses"]["200"]["content"] = {"text/plain": {"schema": {"type": "string"}}}
    return operation


def _parameters(kind: type[queries.Query]) -> list[Json]:
    (_,), schemas = msgspec.json.schema_components([kind])
    schema = schemas[kind.__name__]
    return [
        {
            "name": name,
            "in": "query",
            "required": name in schema["required"],
            "description": option.pop("description"),
            "schema": option,
        }
        for name, option in schema["properties"].items()
    ]
