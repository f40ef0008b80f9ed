"""Flags that are made from the options of queries and of the mapping."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import Any

from msgspec.structs import fields

from stream_recs.api import queries
from stream_recs.api.mapping import FormatOptions

_PREFIX = "mapping_"


def add_query(parser: ArgumentParser, kind: type[queries.Query], choices: Sequence[str] = ()) -> None:
    """A query's ids are positional, and its other options are flags of the same names."""
    for name, option in queries.options_of(kind).items():
        meaning = option.type.__metadata__[0].description
        meaning += f" One of {', '.join(choices)}." if name in ("strategy", "by") else ""
        meaning += f" Default: {option.default}." if option.default and not option.required else ""
        flags = [_flag(name), *([f"-{name}"] if len(name) == 1 else [])]
        if name in ("user", "item"):
            parser.add_argument(name, metavar=name.upper(), nargs=None if option.required else "?", help=meaning)
        elif isinstance(option.default, bool):
            parser.add_argument(*flags, action=BooleanOptionalAction, help=meaning)
        elif queries.repeats(option):
            parser.add_argument(*flags, action="append", help=f"{meaning} May be repeated.")
        else:
            parser.add_argument(*flags, help=meaning)


def query_of(arguments: Namespace, kind: type[queries.Query]) -> dict[str, Any]:
    return {name: value for name in queries.options_of(kind) if (value := getattr(arguments, name)) is not None}


def mapping_flags(kind: type[FormatOptions]) -> ArgumentParser:
    parser = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    group = parser.add_argument_group("mapping", kind.__doc__)
    defaults = kind()
    for option in fields(kind):
        meta = option.type.__metadata__[0]
        default = getattr(defaults, option.name)
        how: dict[str, Any] = {"metavar": meta.title} if meta.title else {"action": BooleanOptionalAction}
        repeats = isinstance(default, dict | tuple)
        if repeats:
            how |= {"action": "append", "type": _pair if isinstance(default, dict) else str}
        meaning = meta.description.replace("%", "%%") + " May be repeated." * repeats
        group.add_argument(_flag(option.name), dest=_PREFIX + option.name, help=meaning, **how)
    return parser


def mapping_of(arguments: Namespace) -> dict[str, Any]:
    given = {name.removeprefix(_PREFIX): value for name, value in vars(arguments).items() if name.startswith(_PREFIX)}
    return {
        name: dict(value) if isinstance(value, list) and isinstance(value[0], tuple) else value
        for name, value in given.items()
    }


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no =")
    return name.strip(), value.strip()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
