"""Fills the tables of docs/reference.md from the code. `make docs` runs it, and a test keeps the page current."""

import inspect
import json
from pathlib import Path
from unittest.mock import Mock

from msgspec.structs import fields

from stream_recs import Recommender
from stream_recs.api import queries
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.mapping import FormatOptions, MappingOptions
from stream_recs.api.options import options_of
from stream_recs.api.settings import Settings
from stream_recs.cli.main import command_line
from stream_recs.server.access import Need
from stream_recs.server.calls import calls

PAGE = Path(__file__).parents[2] / "docs/reference.md"
_KEYS = {
    Need.NOTHING: "none",
    Need.EVENTS: "API, events or a token",
    Need.LISTS: "API, browser or a token",
    Need.EVERYTHING: "API",
}
_QUERIES = {
    "recommend": queries.ListQuery,
    "similar": queries.SimilarListQuery,
    "predict": queries.PredictQuery,
    "neighbours": queries.NeighboursQuery,
}
_METHODS = "ingest replay recommend similar lists why neighbours predict pair user export merge forget expire stats"
_CATALOGUE = "put_items items delete_items put_placements placements delete_placement report"
_UPKEEP = "verify rebuild backup restore namespaces drop"


def _row(field):
    default = (
        f"`{json.dumps(field.default)}`"
        if not field.required and isinstance(field.default, str | int | float) and field.default != ""
        else ""
    )
    return f"`{field.name}`", default, field.type.__metadata__[-1].description.replace("|", "\\|")


def _signature(name):
    """A query's options have a table of their own."""
    method = getattr(Recommender, name)
    parameters = [one for one in inspect.signature(method).parameters.values() if one.name not in ("self", "progress")]
    if name in (*_QUERIES, "why", "lists"):
        parameters = [
            one
            for one in parameters
            if one.name in ("about", "lists") or (one.name in ("user", "item") and one.kind is not one.KEYWORD_ONLY)
        ]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    plain = [one.replace(annotation=one.empty, default=one.empty) for one in parameters]
    return f"`{name}{inspect.Signature(plain)}`", inspect.getdoc(method) or ""


def _tables():
    commands = next(action.choices for action in command_line()._actions if isinstance(action.choices, dict))
    yield "commands", ("Command", "Job"), [(f"`{name}`", one.description) for name, one in commands.items()]
    served = calls(Mock())
    yield (
        "calls",
        ("Call", "Job", "Key"),
        [(f"`{one.method} {one.path}`", one.summary, _KEYS[one.need]) for one in served],
    )
    yield "methods", ("Method", "Job"), map(_signature, f"{_METHODS} {_CATALOGUE} {_UPKEEP}".split())
    users = {}
    for name, kind in _QUERIES.items():
        for field in options_of(kind).values():
            users.setdefault(_row(field), []).append(name)
    yield "options", ("Option", "Default", "Meaning", "Of"), [(*row, ", ".join(names)) for row, names in users.items()]
    header = ("Name", "Default", "Meaning")
    yield "settings", header, map(_row, fields(Settings))
    yield "mapping", header, map(_row, fields(MappingOptions))
    yield (
        "catalogue",
        header,
        [_row(one) for one in fields(CatalogueOptions) if one.name not in FormatOptions.__struct_fields__],
    )


def current_page():
    page = PAGE.read_text()
    for name, header, rows in _tables():
        before, _, after = page.split(mark := f"<!-- {name} -->")
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        page = f"{before}{mark}\n{''.join(lines)}{mark}{after}"
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
