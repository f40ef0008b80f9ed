"""The exports that need no flags, from `sources.toml`, and how they combine with a user's own options."""

import tomllib
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from stream_recs.api.conditions import parse
from stream_recs.api.type_names import plain

Kind = Literal["log", "catalogue"]
_COLUMN = "$column"
_JOINED_BY = {"where": "and", "expect": "and", "unavailable_where": "or"}  # the options that hold one condition


class KnownSource(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    needs: list[str]
    mapping: dict[str, Any]
    untyped: bool = False
    adds: bool = False
    respelled: bool = False  # version 0.1 took other columns for its items

    def fits(self, plain_names: Collection[str]) -> bool:
        return all(any(plain(name) in plain_names for name in choices.split()) for choices in self.needs)

    def mappings(self, plain_names: Collection[str]) -> Iterator[dict[str, Any]]:
        text = msgspec.json.encode(self.mapping).decode()
        if _COLUMN not in text:
            yield self.mapping
            return
        for name in self.needs[0].split():
            if plain(name) in plain_names:
                yield msgspec.json.decode(text.replace(_COLUMN, name))


class Recognised(NamedTuple):
    name: str  # of the source that fits as a whole, if any
    options: dict[str, Any]  # with the user's own laid over them
    respelled: bool = False


@cache
def known_sources(kind: Kind) -> list[KnownSource]:
    tables = tomllib.loads(Path(__file__).with_name("sources.toml").read_text("utf-8"))
    return msgspec.convert(tables[kind], list[KnownSource])


def header_names(kind: Kind) -> set[str]:
    """The plain names of the columns that tell a source."""
    wholes = (source for source in known_sources(kind) if not source.adds)
    return {plain(name) for source in wholes for choices in source.needs for name in choices.split()}


def recognise(
    kind: Kind, names: Sequence[str], given: dict[str, Any], *, is_typed: bool, is_native: bool
) -> Recognised:
    """A condition gives way to an earlier one that reads its column: the user's first, and then the source's."""
    plain_names = {plain(part) for name in names for part in (name, name.partition(".")[0])}
    fitting = [one for one in known_sources(kind) if one.fits(plain_names) and not (one.untyped and is_typed)]
    whole = None if is_native else next((one for one in fitting if not one.adds), None)
    options = given
    for source in [whole] if whole else []:
        options = _with(options, source.mapping, _columns_read(options))
    read = _columns_read(options)
    for source in (one for one in fitting if one.adds):
        for mapping in source.mappings(plain_names):
            options = _with(options, mapping, read)
    if not whole:
        return Recognised("", options)
    return Recognised(whole.name, options, whole.respelled and "item" not in given)


def conditions_in(options: dict[str, Any]) -> list[str]:
    return [*(options[name] for name in _JOINED_BY if options.get(name)), *options.get("type_where", {}).values()]


def _columns_read(options: dict[str, Any]) -> set[str]:
    return {plain(name.name) for text in conditions_in(options) for name in parse(text).names}


def _with(options: dict[str, Any], more: dict[str, Any], read: set[str]) -> dict[str, Any]:
    """The options, with those of `more` beneath them, less its conditions on the columns that are `read` already."""
    if not read.isdisjoint(_columns_read(more)):
        more = {name: value for name, value in more.items() if name not in (*_JOINED_BY, "type_where")}
    merged = more | options
    for name in more.keys() & options.keys():
        own = options[name]
        other = more[name]
        if name in _JOINED_BY:
            merged[name] = f"({own}) {_JOINED_BY[name]} ({other})"
        elif name == "type_where":
            merged[name] = own | {
                kind: f"({own[kind]}) or ({text})" if kind in own else text for kind, text in other.items()
            }
        elif isinstance(own, dict):
            merged[name] = other | own
        elif isinstance(own, list | tuple):
            merged[name] = (*other, *own)
    return merged
