"""The OpenAPI document as a page that loads nothing from anywhere."""

import json
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

from stream_recs.server.openapi import Json

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h3 { margin: 2rem 0 .25rem; font-family: ui-monospace, monospace }
p { margin: .25rem 0 }
table { border-collapse: collapse; width: 100%; margin: .5rem 0; table-layout: fixed }
td { border-top: 1px solid #8884; padding: .25rem .75rem .25rem 0; vertical-align: top; overflow-wrap: anywhere }
td:nth-child(-n+2) { width: 22%; font: .9em/1.7 ui-monospace, monospace }
"""


class _Row(NamedTuple):
    name: str
    schema: Json
    meaning: str


def docs_page(document: Json) -> str:
    parts = [
        f"<h1>stream-recs</h1><p>{escape(document['info']['description'])}</p>",
        '<p>This page shows <a href="openapi.json">openapi.json</a>.</p><h2>Calls</h2>',
    ]
    for path, operations in document["paths"].items():
        for method, call in operations.items():
            parts.append(f"<h3>{method.upper()} {path}</h3><p>{escape(call['summary'])}.</p>")
            parts.append(_table(_rows_of_call(call)))
    parts.append("<h2>Objects</h2>")
    for name, schema in sorted(document["components"]["schemas"].items()):
        parts.append(f'<h3 id="{name}">{name}</h3><p>{escape(schema.get("description", ""))}</p>')
        parts.append(
            _table(_Row(field, one, one.get("description", "")) for field, one in schema["properties"].items())
        )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>stream-recs API</title><style>{_STYLE}</style>{''.join(parts)}</html>"
    )


def _rows_of_call(call: Json) -> list[_Row]:
    """A call's parameters, body and responses."""
    rows = [_Row(one["name"], _schema_of(one), one["description"]) for one in call["parameters"]]
    if "requestBody" in call:
        by_media_type = call["requestBody"]["content"]
        rows.append(_Row("body", by_media_type["application/json"]["schema"], ", ".join(by_media_type)))
    for status, response in call["responses"].items():
        content = next(iter(response["content"].values()))
        rows.append(_Row(status, content["schema"], response["description"]))
    return rows


def _schema_of(parameter: Json) -> Json:
    schema: Json = parameter["content"]["application/json"]["schema"] if "content" in parameter else parameter["schema"]
    return schema


def _table(rows: Iterable[_Row]) -> str:
    parts = []
    for row in rows:
        parts.append(f"<tr><td>{row.name}<td>{_type(row.schema)}<td>{escape(row.meaning)}")
        if row.schema.get("default"):
            parts.append(f" Default: {escape(json.dumps(row.schema['default']))}.")
    return f"<table>{''.join(parts)}</table>"


def _type(schema: Json) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f'<a href="#{name}">{name}</a>'
    choices = schema.get("anyOf") or schema.get("oneOf")
    if choices:
        return " | ".join(map(_type, choices))
    if "enum" in schema:
        return " | ".join(schema["enum"])
    if "type" not in schema:
        return "any"
    if schema["type"] == "array":
        return f"[{_type(schema.get('items') or {})}]"
    return " | ".join(schema["type"]) if isinstance(schema["type"], list) else str(schema["type"])
