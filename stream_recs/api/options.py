"""Reads a query from options that are given as text or as Python values, by what `queries.py` declares of them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import msgspec

from stream_recs.api import readers
from stream_recs.api.decoding import check_depth
from stream_recs.api.errors import InputError
from stream_recs.api.queries import MAX_LIST, NO_OPTIONS, ListOptions, Origin, Q, Query


@cache
def options_of(kind: type[Query]) -> dict[str, msgspec.structs.FieldInfo]:
    """A query's options, by the names that callers use."""
    return {field.encode_name: field for field in msgspec.structs.fields(kind) if field.name not in NO_OPTIONS}


@cache
def _required(kind: type[Query]) -> list[str]:
    return [name for name, option in options_of(kind).items() if option.required]


def repeats(option: msgspec.structs.FieldInfo) -> bool:
    """Whether an option takes a list of values."""
    return isinstance(option.default, tuple) or option.name in ("candidates", "lists")


def is_json(option: msgspec.structs.FieldInfo) -> bool:
    """Whether an option is JSON in a query string or a flag."""
    return "is_json" in _declaration(option)


def _declaration(option: msgspec.structs.FieldInfo) -> Mapping[str, Any]:
    return option.type.__metadata__[-1].extra or {}


def read_query(kind: type[Q], given: Mapping[str, Any], defaults: Mapping[str, Any] = {}, is_public: bool = False) -> Q:
    """Checks options given as text or as Python values. None stands for an option that was left out."""
    options = options_of(kind)
    if given.get("candidates") is not None:
        defaults = {**defaults, "n": MAX_LIST}
    values: dict[str, Any] = {}
    for name, value in [*defaults.items(), *given.items()]:
        if name not in options:
            raise InputError(readers.complaint("option", name, f"is unknown; the options are {', '.join(options)}"))
        if value is not None:
            values[name] = _read_option(options[name], value)
    for name in _required(kind):
        if name not in values:
            raise InputError(f"{name}: is missing")
    if issubclass(kind, ListOptions):
        values["origin"] = Origin(frozenset(name for name, value in given.items() if value is not None), is_public)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(explained(error)) from None


def _read_option(option: msgspec.structs.FieldInfo, given: object) -> object:
    given = readers.plain_value(given)
    values = _as_list(given) if repeats(option) else [given]
    if is_json(option):
        values = [_decoded(option, value) for value in values]
        if repeats(option):
            values = [member for value in values for member in _as_list(value)]
    read = _declaration(option).get("read")
    cleaned = []
    for value in values:
        try:
            cleaned.append(read(value) if read else value)
        except ValueError as cause:
            raise InputError(readers.complaint(option.encode_name, value, cause)) from None
    return cleaned if repeats(option) else cleaned[0]


def _as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]


def _decoded(option: msgspec.structs.FieldInfo, value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        check_depth(value.encode())
        return msgspec.json.decode(value)
    except (msgspec.MsgspecError, ValueError) as cause:
        raise InputError(readers.complaint(option.name, value, f"is not JSON: {cause}")) from None


def explained(error: Exception) -> str:
    """msgspec's message, with the field's name first."""
    return re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error)).replace("`", "")
