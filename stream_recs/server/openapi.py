"""The OpenAPI document, made from the table of calls and the types of their queries and replies."""

from collections.abc import Sequence
from typing import Any

import msgspec

import stream_recs
from stream_recs.api import queries, replies
from stream_recs.api.events import FIELDS
from stream_recs.api.fields import ID
from stream_recs.api.items import ITEM_FIELDS
from stream_recs.server.access import Need
from stream_recs.server.calls import Call

Json = dict[str, Any]
_EVENT_EXAMPLE = {"user": "amy", "item": "phoenix", "type": "play", "seconds": 201, "duration": 214, "id": "e-17"}
_ENTRY_EXAMPLE = {"item": "phoenix", "title": "Phoenix", "categories": ["pop"], "available": True}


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
            "schemas": schemas | {"Event": _event_schema(), "Entry": _entry_schema()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _event_schema() -> Json:
    return {
        "type": "object",
        "required": [name for name, field in FIELDS.items() if field.is_required],
        "properties": {name: {**field.schema, "description": field.meaning} for name, field in FIELDS.items()},
        "examples": [_EVENT_EXAMPLE],
    }


def _entry_schema() -> Json:
    properties = {
        name: {"anyOf": [field.schema, {"type": "null"}], "description": field.meaning}
        for name, field in ITEM_FIELDS.items()
    }
    return {
        "type": "object",
        "description": "A field that is given replaces the stored one, and null removes it.",
        "required": ["item"],
        "properties": {"item": ID, **properties},
        "examples": [_ENTRY_EXAMPLE],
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
    if call.record:
        one = {"$ref": f"#/components/schemas/{call.record}"}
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
