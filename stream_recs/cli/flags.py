"""The flags that several commands share. Those of queries and of the mapping are made from their options."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import fields

from stream_recs.api import queries
from stream_recs.api.mapping import FormatOptions
from stream_recs.api.options import is_json, options_of, repeats

_PREFIX = "mapping_"  # keeps the mapping's --user and --item apart from other arguments of those names


def json_flag() -> ArgumentParser:
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def store_flags() -> ArgumentParser:
    parser = _shared_parser()
    group = parser.add_argument_group("store")
    group.add_argument("--redis", metavar="URL", help="a Redis or Valkey server (default: an embedded one)")
    group.add_argument("--data", metavar="FOLDER", help="the embedded store's folder (default: .stream-recs)")
    group.add_argument("--namespace", metavar="NAME", help="an independent model in the same store")
    group.add_argument("--shards", type=int, metavar="N", help="of a new namespace (default: one on each master)")
    group.add_argument("--config", metavar="FILE", help="the settings file (default: stream-recs.toml)")
    return parser


def address_flags() -> ArgumentParser:
    parser = _shared_parser()
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port to listen on (default: 8000)")
    return parser


def kafka_flags() -> ArgumentParser:
    parser = _shared_parser()
    parser.add_argument("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers, with commas between")
    parser.add_argument("--topic", help="the topic of events (default: events, or <namespace>.events)")
    return parser


def log_flags() -> ArgumentParser:
    parser = _shared_parser()
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a log, a folder of logs, or - for standard input"
    )
    parser.add_argument("--since", metavar="TIME", help="take only the events from this time on")
    parser.add_argument("--until", metavar="TIME", help="take only the events before this time")
    parser.add_argument(
        "--rejects", type=Path, metavar="FILE", help="for rejected rows (default: NAME.rejects.csv, here)"
    )
    return parser


def mapping_flags(kind: type[FormatOptions]) -> ArgumentParser:
    """A flag for each option of a log's or a catalogue's mapping."""
    parser = _shared_parser()
    group = parser.add_argument_group("mapping", kind.__doc__)
    defaults = kind()
    for option in fields(kind):
        meta = option.type.__metadata__[0]
        default = getattr(defaults, option.name)
        meaning = meta.description.replace("%", "%%")
        keywords: dict[str, Any] = {"metavar": meta.title} if meta.title else {"action": BooleanOptionalAction}
        if isinstance(default, dict | tuple):
            keywords["action"] = "append"
            keywords["type"] = partial(_pair, meta.title) if isinstance(default, dict) else str
            meaning += " May be repeated."
        group.add_argument(_flag(option.name), dest=_PREFIX + option.name, help=meaning, **keywords)
    return parser


def mapping_of(arguments: Namespace) -> dict[str, Any]:
    """The mapping's options that were given as flags."""
    given = {}
    for name, value in vars(arguments).items():
        if name.startswith(_PREFIX):
            is_pairs = isinstance(value, list) and isinstance(value[0], tuple)
            given[name.removeprefix(_PREFIX)] = dict(value) if is_pairs else value
    return given


def add_query(
    parser: ArgumentParser, kind: type[queries.Query], positional: str, choices: Mapping[str, Collection[str]] = {}
) -> None:
    """Adds the `positional` options, which have spaces between, and flags for the others. `choices` go by option."""
    for name, option in options_of(kind).items():
        meaning = option.type.__metadata__[0].description.replace("%", "%%")
        if name in choices:
            meaning += f" One of {', '.join(choices[name])}."
        if is_json(option):
            meaning += " As JSON."
        if option.default and not option.required:
            meaning += f" Default: {option.default}."
        flags = [_flag(name)]
        if len(name) == 1:
            flags.append(f"-{name}")

        if name in positional.split():
            metavar = "ITEM" if name == "about" else name.upper()
            parser.add_argument(name, metavar=metavar, nargs=None if option.required else "?", help=meaning)
        elif isinstance(option.default, bool):
            parser.add_argument(*flags, action=BooleanOptionalAction, help=meaning)
        elif repeats(option):
            parser.add_argument(*flags, action="append", help=f"{meaning} May be repeated.")
        else:
            parser.add_argument(*flags, help=meaning)


def query_of(arguments: Namespace, kind: type[queries.Query]) -> dict[str, Any]:
    """The query's options that were given on the command line."""
    values = {name: getattr(arguments, name) for name in options_of(kind)}
    return {name: value for name, value in values.items() if value is not None}


def _shared_parser() -> ArgumentParser:
    """A parser for commands to inherit flags from. A flag that is not given sets nothing, so the settings apply."""
    return ArgumentParser(add_help=False, argument_default=SUPPRESS)


def _pair(form: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=") if form.endswith("CONDITION") else text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no =")
    return name.strip(), value.strip()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
