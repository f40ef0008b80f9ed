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
from stream_recs.cli import commands, output, reading, upkeep
from stream_recs.cli.flags import add_query, mapping_flags
from stream_recs.read.strategies import PREDICTORS, SIMILARITIES, STRATEGIES


def main(argv: Sequence[str] | None = None) -> int:
    arguments, unknown = command_line().parse_known_args(argv)
    if unknown:
        arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except StreamRecsError as error:
        output.fail(str(error), as_json=getattr(arguments, "json", False))
        return output.Status.WRONG_USAGE if isinstance(error, InputError) else output.Status.FAILED
    except KeyboardInterrupt:
        output.fail("interrupted", as_json=getattr(arguments, "json", False))
        return output.Status.FAILED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return output.Status.FAILED
    return status


def command_line() -> ArgumentParser:
    store = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    group = store.add_argument_group("store")
    group.add_argument("--redis", metavar="URL", help="a Redis or Valkey server (default: an embedded one)")
    group.add_argument("--data", metavar="FOLDER", help="the embedded store's folder (default: .stream-recs)")
    group.add_argument("--namespace", metavar="NAME", help="an independent model in the same store")
    group.add_argument("--shards", type=int, metavar="N", help="of a new namespace (default: one on each master)")
    group.add_argument("--config", metavar="FILE", help="the settings file (default: stream-recs.toml)")
    address = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    address.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    address.add_argument("--port", type=int, help="the port to listen on (default: 8000)")
    kafka = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    kafka.add_argument("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers, with commas between")
    kafka.add_argument("--topic", help="the topic of events (default: events, or <namespace>.events)")
    json = ArgumentParser(add_help=False)
    json.add_argument("--json", action="store_true", help="print one JSON object")
    mapping = mapping_flags(MappingOptions)
    logs = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    logs.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a log, a folder of logs, or - for standard input"
    )
    logs.add_argument("--since", metavar="TIME", help="take only the events from this time on")
    logs.add_argument("--until", metavar="TIME", help="take only the events before this time")
    logs.add_argument(
        "--rejects", type=Path, metavar="FILE", help="for rejected rows (default: NAME.rejects.csv, here)"
    )

    parser = ArgumentParser(prog="stream-recs", description="Live recommendations from event streams.", parents=[store])
    parser.add_argument("--version", action="version", version=f"stream-recs {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], int], *parents: ArgumentParser) -> ArgumentParser:
        added = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__, parents=parents)
        added.set_defaults(run=run, refuse=added.error)
        return added

    demo = command(commands.demo, json, address)
    demo.add_argument("--serve", action="store_true", help="then serve the store, with simulated events flowing")
    replay = command(reading.replay, json, logs, mapping, store)
    replay.add_argument("--dry-run", action="store_true", help="show what would be read, and store nothing")
    publish = command(reading.publish, json, logs, mapping, kafka, store)
    for sending in (replay, publish):
        sending.add_argument("--as-new", action="store_true", help="take rows that cannot be told from stored ones")
    publish.add_argument("--url", help="send to this server, not to Kafka")
    publish.add_argument("--speed", type=float, metavar="N", help="pace the log at N times real time")
    serve = command(commands.serve, address, kafka, store)
    serve.add_argument("--processes", type=int, default=SUPPRESS, metavar="N", help="share the port among N processes")
    worker = command(commands.worker, mapping, kafka, store)
    worker.add_argument("--since", metavar="TIME", help="skip older events; 0 accepts them all")
    worker.add_argument(
        "--skip-offsets", action="append", default=[], metavar="PARTITION:FIRST-LAST", help="pass over these records"
    )
    worker.add_argument("--accept-gap", action="store_true", help="go on although records are gone from the topic")
    worker.add_argument("--host", default=SUPPRESS, help="the address for health checks (default: 127.0.0.1)")
    worker.add_argument(
        "--port", type=int, dest="health_port", metavar="PORT", help="offer health checks and metrics on this port"
    )
    add_query(command(commands.recommend, json, store), queries.RecommendQuery, list(STRATEGIES))
    add_query(command(commands.similar, json, store), queries.SimilarQuery, list(SIMILARITIES))
    add_query(command(commands.neighbours, json, store), queries.NeighboursQuery)
    add_query(command(commands.predict, json, store), queries.PredictQuery, list(PREDICTORS))
    add_query(command(commands.user, json, store), queries.UserQuery)
    command(commands.stats, json, kafka, store)
    evaluate = command(reading.evaluate, json, logs, mapping)
    evaluate.add_argument(
        "--config", metavar="FILE", default=SUPPRESS, help="the settings file, for its mapping and rule"
    )
    evaluate.add_argument("--html", type=Path, metavar="FILE", help="also write a report with plots")
    evaluate.add_argument(
        "--questions", type=int, default=2000, metavar="N", help="more narrow the error bars (default: 2000)"
    )
    items = command(upkeep.items, json, mapping_flags(CatalogueOptions), store)
    items.add_argument("files", nargs="+", type=Path, metavar="FILE", help="in any format that replay reads")
    merge = command(upkeep.merge, json, store)
    merge.add_argument("guest", metavar="GUEST")
    merge.add_argument("user", metavar="USER")
    for run in (upkeep.forget, upkeep.export):
        add_query(command(run, json, store), queries.UserQuery)
    expire = command(upkeep.expire, json, store)
    expire.add_argument("--older-than", required=True, metavar="SPAN", help="such as 2y, 6mo or 90d")
    expire.add_argument("--dry-run", action="store_true", help="count what would be removed, and remove nothing")
    expire.add_argument("--yes", action="store_true", help="go on even if that is more than half")
    command(upkeep.verify, json, store)
    command(upkeep.rebuild, json, store)
    command(upkeep.backup, json, store).add_argument("file", metavar="FILE")
    restore = command(upkeep.restore, json, store)
    restore.add_argument("file", metavar="FILE")
    restore.add_argument(
        "--overwrite", "--force", action="store_true", help="replace the data that the namespace holds"
    )
    restore.add_argument(
        "--carry-from", metavar="NAME", help="apply this namespace's erasures, merges and catalogue too"
    )
    command(upkeep.namespaces, json, store)
    drop = command(upkeep.drop, json, store)
    drop.add_argument("namespace", metavar="NAME")
    drop.add_argument("--yes", action="store_true", help="confirm it")
    return parser
