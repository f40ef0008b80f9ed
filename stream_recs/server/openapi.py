"""The OpenAPI document, made from the table of calls and the types of their queries and replies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

import stream_recs
from stream_recs.api import queries, replies
from stream_recs.api.events import FIELDS
from stream_recs.api.fields import ID
from stream_recs.api.items import ITEM_FIELDS
from stream_recs.api.options import is_json, options_of, repeats
from stream_recs.api.placements import Placement
from stream_recs.server.access import Need
from stream_recs.server.calls import Call

Json = dict[str, Any]
_REFERENCE = "#/components/schemas/{name}"
_EVENT_EXAMPLE = {"user": "amy", "item": "phoenix", "type": "play", "seconds": 201, "duration": 214, "id": "e-17"}
_ENTRY_EXAMPLE = {"item": "phoenix", "title": "Phoenix", "categories": ["pop"], "available": True}
_EXAMPLES = {  # of the queries, by the name of their schema
    "ListQuery": {"user": "amy", "items": ["tent"], "n": 5},
    "SimilarListQuery": {"item": "tent", "user": "amy", "n": 5},
    "ListsQuery": {"user": "amy", "lists": [{"n": 4}, {"strategy": "trending", "n": 4}]},
    "WhyQuery": {"about": "stove", "user": "amy"},
    "MergeQuery": {"from": "guest-7", "into": "amy"},
    "Placement": {"name": "home", "options": {"n": 8, "variety": 0.2}},
}
_PARAMETER_EXAMPLES = {"user": "amy", "item": "tent", "other": "stove", "about": "stove", "name": "home"}


class Error(msgspec.Struct):
    error: str


class _Response(NamedTuple):
    meaning: str
    reply: type


def openapi(calls: Sequence[Call]) -> Json:
    types: list[type] = [
        Error,
        replies.ItemsRefusal,
        Placement,
        replies.Refusal,
        replies.PartialReceipt,
        *(call.query for call in calls if call.query),
        *(call.reply for call in calls),
    ]
    references, schemas = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schemas.pop("Origin", None)
    for schema in schemas.values():
        for name in queries.NO_OPTIONS:
            schema["properties"].pop(name, None)
    for name in _EXAMPLES.keys() & schemas.keys():
        schemas[name]["examples"] = [_EXAMPLES[name]]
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
    """One call's part of the document. `reference` points to each type's schema."""
    operation: Json = {"operationId": _operation_id(call), "summary": call.summary, "parameters": []}
    if call.query:
        if call.method in ("GET", "DELETE") or call.record:  # there is no body, or the records fill it
            operation["parameters"] = _parameters(call.query)
        else:
            operation["requestBody"] = {"content": {"application/json": {"schema": reference[call.query]}}}
    if call.need is not Need.NOTHING:
        operation["security"] = [{"key": []}, {}]
    if call.record:
        operation["requestBody"] = _body_of_records(call.record)
    operation["responses"] = _responses(call, reference)
    return operation


def _operation_id(call: Call) -> str:
    """Such as `get_recommend` or `delete_user`."""
    return f"{call.method.lower()}_{call.path.rpartition('/')[2]}"


def _body_of_records(schema_name: str) -> Json:
    record = {"$ref": f"#/components/schemas/{schema_name}"}
    return {
        "content": {
            "application/json": {"schema": {"oneOf": [record, {"type": "array", "items": record}]}},
            "application/x-ndjson": {"schema": {"type": "string"}},
        }
    }


def _responses(call: Call, reference: dict[type, Json]) -> Json:
    by_status = {
        "200": _Response("Done.", call.reply),
        "4XX": _Response("The request is wrong, too large or not allowed.", Error),
        "503": _Response("The store cannot serve it now.", Error),
    }
    if call.reply is replies.Receipt:
        by_status["202"] = _Response("Written to Kafka, for a worker to apply.", replies.Receipt)
        by_status["422"] = _Response("Every event was rejected.", replies.Refusal)
        by_status["503"] = _Response("Some events were not stored.", replies.PartialReceipt)
    elif call.reply is replies.ItemsReceipt:
        by_status["422"] = _Response("Every entry was rejected.", replies.ItemsRefusal)
    responses: Json = {
        status: {"description": meaning, "content": {"application/json": {"schema": reference[reply]}}}
        for status, (meaning, reply) in sorted(by_status.items())
    }
    if call.reply is bytes:
        responses["200"]["content"] = {"text/plain": {"schema": {"type": "string"}}}
    return responses


def _parameters(kind: type[queries.Query]) -> list[Json]:
    _, schemas = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    parameters = []
    for name, option in options_of(kind).items():
        schema = schemas[kind.__name__]["properties"][name]
        parameter = {"name": name, "in": "query", "required": option.required, "description": schema.pop("description")}
        form: Json = {"content": {"application/json": {"schema": schema}}} if is_json(option) else {"schema": schema}
        if name in _PARAMETER_EXAMPLES and (option.required or name == _subject_of(kind)):
            form["example"] = [_PARAMETER_EXAMPLES[name]] if repeats(option) else _PARAMETER_EXAMPLES[name]
        parameters.append(parameter | form)
    return parameters


def _subject_of(kind: type[queries.Query]) -> str:
    return "item" if issubclass(kind, queries.SimilarQuery | queries.ItemsQuery) else "user"
