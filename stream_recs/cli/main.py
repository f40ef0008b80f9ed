"""The commands, their flags and their exit statuses."""

import io
import os
import signal
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from stream_recs import __version__
from stream_recs.api import queries
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import InputError, StreamRecsError
from stream_recs.api.mapping import MappingOptions
from stream_recs.cli import catalogue, commands, output, reading, reporting, upkeep
from stream_recs.cli.flags import (
    add_query,
    address_flags,
    json_flag,
    kafka_flags,
    log_flags,
    mapping_flags,
    store_flags,
)
from stream_recs.read.strategies import PREDICTORS, SIMILARITIES, STRATEGIES


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    arguments, unknown = command_line().parse_known_args(_with_scales_joined(sys.argv[1:] if argv is None else argv))
    if unknown:
        arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as on Ctrl-C
    as_json = getattr(arguments, "json", False)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except StreamRecsError as error:
        output.fail(str(error), as_json=as_json)
        return output.Status.WRONG_USAGE if isinstance(error, InputError) else output.Status.FAILED
    except KeyboardInterrupt:
        output.fail("interrupted", as_json=as_json)
        return output.Status.FAILED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return output.Status.FAILED
    return status


def _with_scales_joined(words: Sequence[str]) -> list[str]:
    """argparse would take the scale -1-1 for a flag."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--rating-scale"]:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def command_line() -> ArgumentParser:
    """The parser of every command, in the order that `--help` lists them."""
    parser = ArgumentParser(
        prog="stream-recs", description="Live recommendations from event streams.", parents=[store_flags()]
    )
    parser.add_argument("--version", action="version", version=f"stream-recs {__version__}")
    menu = _Menu(parser)
    _add_demo(menu)
    _add_replay_and_publish(menu)
    _add_services(menu)
    _add_queries(menu)
    _add_evaluate(menu)
    _add_catalogue(menu)
    _add_edits(menu)
    _add_maintenance(menu)
    return parser


class _Menu:
    """The commands of a parser, and the groups of flags that several of them share."""

    def __init__(self, parser: ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
        self.json = json_flag()
        self.store = store_flags()
        self.address = address_flags()
        self.kafka = kafka_flags()
        self.logs = log_flags()
        self.mapping = mapping_flags(MappingOptions)

    def add(self, run: Callable[[Namespace], int], *shared_flags: ArgumentParser) -> ArgumentParser:
        """Adds a command that has the function's name, with its docstring as help."""
        command = self._subparsers.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, parents=shared_flags
        )
        command.set_defaults(run=run, refuse=command.error)
        return command


def _add_demo(menu: _Menu) -> None:
    demo = menu.add(commands.demo, menu.json, menu.address)
    demo.add_argument("--serve", action="store_true", help="then serve the store, with simulated events flowing")


def _add_replay_and_publish(menu: _Menu) -> None:
    replay = menu.add(reading.replay, menu.json, menu.logs, menu.mapping, menu.store)
    replay.add_argument("--dry-run", action="store_true", help="show what would be read, and store nothing")

    publish = menu.add(reading.publish, menu.json, menu.logs, menu.mapping, menu.kafka, menu.store)
    for command in (replay, publish):
        command.add_argument("--as-new", action="store_true", help="take rows that cannot be told from stored ones")
    publish.add_argument("--url", help="send to this server, not to Kafka")
    publish.add_argument("--speed", type=float, metavar="N", help="pace the log at N times real time")


def _add_services(menu: _Menu) -> None:
    serve = menu.add(commands.serve, menu.address, menu.kafka, menu.store)
    serve.add_argument("--processes", type=int, default=SUPPRESS, metavar="N", help="share the port among N processes")

    worker = menu.add(commands.worker, menu.mapping, menu.kafka, menu.store)
    worker.add_argument("--since", metavar="TIME", help="skip older events; 0 accepts them all")
    worker.add_argument(
        "--skip-offsets", action="append", default=[], metavar="PARTITION:FIRST-LAST", help="pass over these records"
    )
    worker.add_argument("--accept-gap", action="store_true", help="go on although records are gone from the topic")
    worker.add_argument("--host", default=SUPPRESS, help="the address for health checks (default: 127.0.0.1)")
    worker.add_argument(
        "--port", type=int, dest="health_port", metavar="PORT", help="offer health checks and metrics on this port"
    )


def _add_queries(menu: _Menu) -> None:
    strategies = {"strategy": [*STRATEGIES, "similar"], "by": SIMILARITIES}
    recommend = menu.add(commands.recommend, menu.json, menu.store)
    add_query(recommend, queries.ListQuery, "user", strategies)
    whom = recommend.add_mutually_exclusive_group()
    whom.add_argument("--all", action="store_true", help="make a list for every user")
    whom.add_argument("--users", type=Path, metavar="FILE", help="make a list for each user in this file")
    recommend.add_argument("--output", type=Path, metavar="FILE", help="for those lists: .csv, .ndjson or .parquet")
    recommend.add_argument("--list-ids", action="store_true", help="add the columns list and variant to it")
    add_query(menu.add(commands.similar, menu.json, menu.store), queries.SimilarListQuery, "item", strategies)
    add_query(menu.add(commands.why, menu.json, menu.store), queries.WhyQuery, "about", strategies)
    add_query(menu.add(commands.neighbours, menu.json, menu.store), queries.NeighboursQuery, "user")
    add_query(
        menu.add(commands.predict, menu.json, menu.store), queries.PredictQuery, "user item", {"strategy": PREDICTORS}
    )
    add_query(menu.add(commands.user, menu.json, menu.store), queries.UserQuery, "user")
    report = menu.add(reporting.report, menu.json, menu.store)
    add_query(report, queries.ReportQuery, "placement")
    report.add_argument("--by-day", action="store_true", help="also show each day")
    menu.add(commands.stats, menu.json, menu.kafka, menu.store)


def _add_evaluate(menu: _Menu) -> None:
    evaluate = menu.add(reading.evaluate, menu.json, menu.logs, menu.mapping)
    evaluate.add_argument(
        "--config", metavar="FILE", default=SUPPRESS, help="the settings file, for its mapping and rule"
    )
    evaluate.add_argument("--html", type=Path, metavar="FILE", help="also write a report with plots")
    evaluate.add_argument(
        "--questions", type=int, default=300, metavar="N", help="more narrow the error bars (default: 300)"
    )
    evaluate.add_argument(
        "--items",
        dest="catalogue_files",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a catalogue, which also measures new items",
    )
    evaluate.add_argument("--all-strategies", action="store_true", help="also list by the rating predictors, slowly")


def _add_catalogue(menu: _Menu) -> None:
    items = menu.add(catalogue.items, menu.json, mapping_flags(CatalogueOptions), menu.store)
    items.add_argument("files", nargs="+", type=Path, metavar="FILE", help="in any format that replay reads")
    items.add_argument("--dry-run", action="store_true", help="show what would be read, and store nothing")
    items.add_argument("--sync", action="store_true", help="make the items that the files lack unavailable")
    items.add_argument("--yes", action="store_true", help="go on even if that is more than half")

    item = menu.add(catalogue.item, menu.json, menu.store)
    item.add_argument("items", nargs="+", metavar="ITEM")
    item.add_argument("--delete", action="store_true", help="take them off every list, until they are put again")

    placements = menu.add(catalogue.placements, menu.json, menu.store)
    action = placements.add_mutually_exclusive_group()
    action.add_argument("file", nargs="?", type=Path, metavar="FILE", help="TOML, or JSON as --json prints it")
    action.add_argument("--delete", metavar="NAME", help="delete this placement")
    placements.add_argument("--sync", action="store_true", help="delete those that the file lacks")
    placements.add_argument("--dry-run", action="store_true", help="check the file, and store nothing")


def _add_edits(menu: _Menu) -> None:
    """The commands for users' data."""
    merge = menu.add(upkeep.merge, menu.json, menu.store)
    merge.add_argument("guest", metavar="GUEST")
    merge.add_argument("user", metavar="USER")

    add_query(menu.add(upkeep.forget, menu.json, menu.store), queries.UserQuery, "user")
    add_query(menu.add(upkeep.export, menu.json, menu.store), queries.UserQuery, "user")

    expire = menu.add(upkeep.expire, menu.json, menu.store)
    expire.add_argument("--older-than", required=True, metavar="SPAN", help="such as 2y, 6mo or 90d")
    expire.add_argument("--dry-run", action="store_true", help="count what would be removed, and remove nothing")
    expire.add_argument("--yes", action="store_true", help="go on even if that is more than half")


def _add_maintenance(menu: _Menu) -> None:
    menu.add(upkeep.verify, menu.json, menu.store)
    menu.add(upkeep.rebuild, menu.json, menu.store)

    backup = menu.add(upkeep.backup, menu.json, menu.store)
    backup.add_argument("file", metavar="FILE")

    restore = menu.add(upkeep.restore, menu.json, menu.store)
    restore.add_argument("file", metavar="FILE")
    restore.add_argument(
        "--overwrite", "--force", action="store_true", help="replace the data that the namespace holds"
    )
    restore.add_argument(
        "--carry-from", metavar="NAME", help="apply this namespace's erasures, merges and catalogue too"
    )

    menu.add(upkeep.namespaces, menu.json, menu.store)

    drop = menu.add(upkeep.drop, menu.json, menu.store)
    drop.add_argument("namespace", metavar="NAME")
    drop.add_argument("--yes", action="store_true", help="confirm it")
