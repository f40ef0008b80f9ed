"""A placement: a named set of a list's options, which is kept in the store."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from stream_recs.api import queries
from stream_recs.api.errors import InputError
from stream_recs.api.events import readers

MAX_PLACEMENTS = 1000
MAX_BYTES = 64 << 10
_NAME = re.compile(r"[^\x00-\x1f\x7f]{1,100}")
_OF_A_REQUEST = ("user", "item", "events", "items", "placement")


class Placement(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    options: dict[str, Any] = {}


class Placements(Struct, frozen=True, omit_defaults=True):
    """By name. `warnings` tell of those that no longer fit the catalogue."""

    placements: list[Placement]
    warnings: list[str] = []


def read_placements(records: Sequence[object]) -> list[Placement]:
    """Checks all that can be checked without the store. One bad placement refuses them all."""
    placements = [_read_placement(record) for record in records]
    if len({placement.name for placement in placements}) < len(placements):
        raise InputError("name: two placements have the same one")
    return placements


def _read_placement(record: object) -> Placement:
    try:
        given = msgspec.convert(record, Placement)
        name = readers.read_id(given.name)
    except msgspec.ValidationError as error:
        raise InputError(f"placement: {queries.explained(error)}") from None
    except (ValueError, RecursionError) as cause:
        raise InputError(f"name: {cause}") from None
    if not _NAME.fullmatch(name):
        raise InputError(readers.complaint("name", name, "must have 1 to 100 characters, and no control characters"))
    try:
        return Placement(name, _read_options(given.options))
    except InputError as error:
        raise InputError(f"placement {name}: {error}") from None


def _read_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in their clean forms."""
    for name in _OF_A_REQUEST:
        if name in given:
            raise InputError(f"{name}: belongs in the request, and not in a placement")
    query = queries.read_query(queries.ListQuery, given)
    options = {name: getattr(query, name) for name, value in given.items() if value is not None}
    if len(msgspec.json.encode(options)) > MAX_BYTES:
        raise InputError(f"options: are larger than {MAX_BYTES >> 10} KiB")
    return options
