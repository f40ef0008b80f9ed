"""The commands that run a service or ask a query. Each one's docstring is its line in `--help`."""

from argparse import Namespace
from contextlib import suppress

from msgspec.structs import asdict, astuple

from stream_recs.api import queries, replies
from stream_recs.api.errors import InputError
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.api.settings import Settings, load_settings
from stream_recs.cli.flags import mapping_of, query_of
from stream_recs.cli.output import Status, note, printable, show, table
from stream_recs.client.recommender import Recommender
from stream_recs.read.options import checked_query


def settings_of(arguments: Namespace) -> Settings:
    """The settings, with those given as flags laid over the environment and the file."""
    flags = {name: value for name, value in vars(arguments).items() if name in ("config", *Settings.__struct_fields__)}
    return load_settings(**flags)


def opened(arguments: Namespace, *, create: bool = False) -> Recommender:
    """Opens the store. Without `create`, a missing store or namespace is an error, since it is usually a typo."""
    return Recommender.from_settings(settings_of(arguments), create=create)


def demo(arguments: Namespace) -> Status:
    """Stream simulated listeners and shoppers through a throwaway store."""
    from stream_recs.cli.demo import run_demo

    run_demo(settings_of(arguments), as_json=arguments.json, then_serve=arguments.serve)
    return Status.DONE


def worker(arguments: Namespace) -> Status:
    """Apply the events in a Kafka topic, exactly once. Run several for more throughput."""
    from stream_recs.monitoring.json_logging import start_logging
    from stream_recs.worker.application import Worker
    from stream_recs.worker.choices import Choices

    mapping = read_options(MappingOptions, settings_of(arguments).mapping, mapping_of(arguments))
    choices = Choices.of_flags(mapping, arguments.since, arguments.skip_offsets, arguments.accept_gap)
    start_logging()
    with opened(arguments, create=True) as recs:
        Worker(recs, choices).run()
    return Status.DONE


def serve(arguments: Namespace) -> Status:
    """Take events and answer queries over HTTP."""
    from stream_recs.server.serving import serve

    with opened(arguments, create=True) as recs, suppress(KeyboardInterrupt):
        serve(recs)
    return Status.DONE


def recommend(arguments: Namespace) -> Status:
    """List the best items for a user, or write every user's list to a file."""
    options = query_of(arguments, queries.ListQuery)
    query = checked_query(settings_of(arguments), queries.ListQuery, options)  # before a store is started
    is_for_many = arguments.all or arguments.users
    if bool(is_for_many) != bool(arguments.output) or (arguments.list_ids and not is_for_many):
        raise InputError("--all and --users need --output FILE, which like --list-ids needs one of them")
    with opened(arguments) as recs:
        if is_for_many:
            from stream_recs.cli.mailing import write_lists

            return write_lists(arguments, recs, query)
        reply = recs.recommend(**options)
    rows = [{"#": rank} | _row_of(entry) for rank, entry in enumerate(reply, query.offset + 1)]
    return show(reply, _table_of(rows) or "Nothing to recommend.", as_json=arguments.json)


def similar(arguments: Namespace) -> Status:
    """List the items most like an item."""
    with opened(arguments) as recs:
        reply = recs.similar(**query_of(arguments, queries.SimilarListQuery))
    return show(reply, _table_of(list(map(_row_of, reply))) or "Nothing is like it.", as_json=arguments.json)


def why(arguments: Namespace) -> Status:
    """Give an item's rank in a list, or the rule that keeps it out."""
    with opened(arguments) as recs:
        reply = recs.why(**query_of(arguments, queries.WhyQuery))
    return show(reply, printable(reply.text), as_json=arguments.json)


def neighbours(arguments: Namespace) -> Status:
    """List the users most like a user."""
    with opened(arguments) as recs:
        reply = recs.neighbours(**query_of(arguments, queries.NeighboursQuery))
    rows = [astuple(neighbour) for neighbour in reply.neighbours]
    text = table(replies.Neighbour.__struct_fields__, rows) if rows else "No neighbours."
    return show(reply, text, as_json=arguments.json)


def predict(arguments: Namespace) -> Status:
    """Predict how a user would rate an item."""
    with opened(arguments) as recs:
        reply = recs.predict(**query_of(arguments, queries.PredictQuery))
    return show(reply, table(reply.__struct_fields__, [astuple(reply)]), as_json=arguments.json)


def user(arguments: Namespace) -> Status:
    """Show a user's ratings and the evidence behind them."""
    with opened(arguments) as recs:
        reply = recs.user(arguments.user)
    rows = [(_named(entry), entry.rating, _last_time(entry), _evidence(entry)) for entry in reply.items]
    text = table(("item", "rating", "last event", "evidence"), rows) if rows else "No events from this user."
    return show(reply, text, as_json=arguments.json)


def stats(arguments: Namespace) -> Status:
    """Count the events, users and items."""
    with opened(arguments) as recs:
        reply = recs.stats()
    rows: list[tuple[str, object]] = [(name, count) for name, count in asdict(reply).items() if type(count) is int]
    rows.append(("durable", {True: "yes", False: "no", None: "unknown"}[reply.durable]))
    rows += [(f"lag, partition {partition}", lag) for partition, lag in (reply.lag or {}).items()]
    if reply.lag_error:
        note(f"The lag is unknown: {reply.lag_error}")
    return show(reply, table((), rows), as_json=arguments.json)


def _row_of(entry: replies.Recommendation | replies.SimilarItem) -> dict[str, object]:
    row: dict[str, object] = {"item": _named(entry), "score": entry.score}
    if isinstance(entry, replies.SimilarItem):
        row["support"] = entry.support
    if entry.attributes is not None:
        row["attributes"] = ", ".join(f"{name} {value}" for name, value in entry.attributes.items())
    if entry.explanation:
        row["why"] = "; ".join(reason.text for reason in entry.explanation)
    return row


def _table_of(rows: list[dict[str, object]]) -> str:
    return table(list(rows[0]), [list(row.values()) for row in rows]) if rows else ""


def _named(entry: replies.Recommendation | replies.SimilarItem | replies.RatedItem) -> str:
    return f"{entry.item}  {entry.title[:60]}" if entry.title else entry.item


def _last_time(entry: replies.RatedItem) -> str:
    """The time of the last event on the item, to the minute."""
    return str(entry.evidence["last"])[:16].replace("T", " ")


def _evidence(entry: replies.RatedItem) -> str:
    """The user's explicit rating, if any, and then each measure with its amount."""
    parts = []
    if "word" in entry.evidence:
        parts.append(str(entry.evidence["word"]))
    for name, amount in entry.evidence.items():
        if name not in ("last", "word"):
            parts.append(f"{name.replace('_', ' ')} {amount:g}")
    return ", ".join(parts)
