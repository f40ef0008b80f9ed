"""`recommend --all` and `--users`: a list for each of many users, in a file."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from stream_recs.api.errors import InputError
from stream_recs.api.queries import ListQuery
from stream_recs.cli.output import Status, show
from stream_recs.cli.progress import Progress
from stream_recs.client.bulk import batches_of, rows_by_batch
from stream_recs.client.recommender import Recommender
from stream_recs.files.output import write_rows
from stream_recs.read.bulk import Row


def write_lists(arguments: Namespace, recs: Recommender, query: ListQuery) -> Status:
    if query.user or query.cursor:
        raise InputError("a user or a cursor cannot go with --all or --users")
    batches = batches_of(recs.namespace(), _users_in(arguments.users) if arguments.users else None, query.n)
    total = sum(len(batch.keys) for batch in batches)
    counts = {"users": 0, "rows": 0}

    def counted_rows(progress: Progress) -> Iterator[list[Row]]:
        done = 0
        for batch, rows in zip(batches, rows_by_batch(recs, query, batches), strict=True):
            counts["users"] += len({row["user"] for row in rows})
            counts["rows"] += len(rows)
            done += len(batch.keys)
            progress.step(done, total)
            yield rows

    with Progress("Listing", " users") as progress:
        write_rows(arguments.output, _columns(recs, query, with_ids=arguments.list_ids), counted_rows(progress))
    text = f"Wrote {counts['rows']:,} rows for {counts['users']:,} users to {arguments.output}."
    return show(counts, text, as_json=arguments.json)


def _users_in(path: Path) -> list[str]:
    from stream_recs.files.users import read_users

    return read_users(path)


def _columns(recs: Recommender, query: ListQuery, *, with_ids: bool) -> dict[str, type]:
    """A placement, or any of its variants, may ask for attributes or explanations too."""
    saved = [one for one in recs.placements().placements if one.name == query.placement] if query.placement else []
    options = [one.options_of(variant) for one in saved for variant in (None, *one.variants)]
    columns: dict[str, type] = {"user": str, "rank": int, "item": str, "score": float}
    if query.fields or any(own.get("fields") for own in options):
        columns["attributes"] = dict
    if query.explain or any(own.get("explain") for own in options):
        columns["explanation"] = str
    return columns | ({"list": str, "variant": str} if with_ids else {})
