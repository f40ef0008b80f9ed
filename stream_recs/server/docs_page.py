"""The OpenAPI document as a page that loads nothing from anywhere."""

import json
from collections.abc import Iterable
from html import escape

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


def docs_page(document: Json) -> str:
    parts = [
        f"<h1>stream-recs</h1><p>{escape(document['info']['description'])}</p>",
        '<p>This page shows <a href="openapi.json">openapi.json</a>.</p><h2>Calls</h2>',
    ]
    for path, operations in document["paths"].items():
        for method, call in operations.items():
            parts.append(f"<h3>{method.upper()} {path}</h3><p>{escape(call['summary'])}.</p>")
            rows = [(one["name"], one["schema"], one["description"]) for one in call["parameters"]]
            if "requestBody" in call:
                rows.append(
                    (
                        "body",
                        call["requestBody"]["content"]["application/json"]["schema"],
                        ", ".join(call["requestBody"]["content"]),
                    )
                )
            for status, reply in call["responses"].items():
                rows.append((status, next(iter(reply["content"].values()))["schema"], reply["description"]))
            parts.append(_table(rows))
    parts.append("<h2>Objects</h2>")
    for name, schema in sorted(document["components"]["schemas"].items()):
        parts.append(f'<h3 id="{name}">{name}</h3><p>{escape(schema.get("description", ""))}</p>')
        parts.append(_table((field, one, one.get("description", "")) for field, one in schema["properties"].items()))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>stream-recs API</title><style>{_STYLE}</style>{''.join(parts)}</html>"
    )


def _table(rows: Iterable[tuple[str, Json, str]]) -> str:
    cells = (
        f"<tr><td>{name}<td>{_type(schema)}<td>{escape(meaning)}"
        + (f" Default: {escape(json.dumps(schema['default']))}." if schema.get("default") else "")
        for name, schema, meaning in rows
    )
    return f"<table>{''.join(cells)}</table>"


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
        return f"[{_type(schema['items'] or {})}]"
    return " | ".join(schema["type"]) if isinstance(schema["type"], list) else str(schema["type"])
