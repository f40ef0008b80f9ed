"""The commands that read logs. What they import late is slow to import, and queries do without it."""

import os
import sys
from argparse import Namespace
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, cast

import msgspec

from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import InputError
from stream_recs.api.mapping import ReadingKeywords, read_options
from stream_recs.api.outcomes import Tally
from stream_recs.api.rule import Rule
from stream_recs.api.settings import Settings
from stream_recs.cli.commands import opened, settings_of
from stream_recs.cli.flags import mapping_of
from stream_recs.cli.output import Status, printable, show, table
from stream_recs.cli.progress import Progress
from stream_recs.store.connection.supervisor.append_only import has_store

if TYPE_CHECKING:
    from stream_recs.files.logs.preview import Preview
    from stream_recs.files.logs.reader import Reading


def replay(arguments: Namespace) -> Status:
    """Apply log files. Each row counts once, however often this is run or killed."""
    from stream_recs.files.logs.replay import replay

    reading = _reading(arguments, settings_of(arguments), Path())
    if arguments.dry_run:
        return _dry_run(arguments)
    with opened(arguments, create=True) as recs, Progress("Applying") as progress:
        counts = replay(recs.writer(), arguments.files, reading, progress, as_new=arguments.as_new)
    return _show_tally(counts, progress, arguments)


def publish(arguments: Namespace) -> Status:
    """Send logs, or lines as they arrive, to Kafka or to a server."""
    from stream_recs.client.publisher import Publisher

    settings = settings_of(arguments)
    live = arguments.files == [Path("-")]
    reading = _reading(arguments, settings, Path())
    if live and arguments.speed is not None:
        raise InputError("--speed paces a file; lines from standard input are sent as they arrive")
    if live and arguments.as_new:
        raise InputError("--as-new is for a file; lines from standard input are live, and so always new")
    with Publisher.from_settings(settings, arguments.url) as publisher, Progress("Publishing") as progress:
        if live:
            counts = publisher.publish_lines(cast(BufferedIOBase, sys.stdin.buffer), reading, progress)
        else:
            counts = publisher.publish_logs(
                arguments.files, reading, progress, arguments.speed, as_new=arguments.as_new
            )
    return _show_tally(counts, progress, arguments)


def evaluate(arguments: Namespace) -> Status:
    """Score the strategies on a log, in a throwaway store."""
    from stream_recs.evaluation import report
    from stream_recs.evaluation.evaluate import Plan, evaluate
    from stream_recs.files.catalogue.reader import read_catalogue

    for flag in ("redis", "data", "namespace", "shards"):
        if flag in arguments:
            raise InputError(f"--{flag}: has no meaning for evaluate, which uses a throwaway store")
    if arguments.questions < 100:
        raise InputError("--questions: must be at least 100")
    if arguments.html and (arguments.html.is_dir() or not os.access(arguments.html.parent, os.W_OK)):
        raise InputError(f"--html: cannot write {arguments.html}")
    if arguments.html and arguments.html.resolve() in map(Path.resolve, arguments.files):
        raise InputError("--html: would overwrite the log")
    settings = settings_of(arguments)
    with Progress("Asking", " questions") as progress:
        catalogue_options = read_options(CatalogueOptions, settings.catalogue)
        catalogue, rejected_items, _ = read_catalogue(arguments.catalogue_files, catalogue_options, progress)
        plan = Plan(arguments.questions, settings.ratings, catalogue, arguments.all_strategies)
        result = evaluate(arguments.files, _reading(arguments, settings), plan, progress)
    if arguments.html:
        arguments.html.write_text(report.html(result), "utf-8")
    tables = [f"{title}\n{table(header, rows)}" for title, header, rows in report.tables(result)]
    closing = ("\n".join(lines) for lines in (report.meanings(result), result.notes, report.verdicts(result)))
    text = "\n\n".join(filter(None, [report.summary(result), *tables, *closing]))
    show(result, text, as_json=arguments.json)
    return Status.SOME_REJECTED if result.rejected or rejected_items else Status.DONE


def _reading(arguments: Namespace, settings: Settings, rejects: Path | None = None) -> "Reading":
    """How to read logs, from the flags and the settings. `rejects` serves if there is no `--rejects`."""
    from stream_recs.files.logs.reader import Reading

    given = {name: value for name, value in vars(arguments).items() if name in ("since", "until", "rejects")}
    if rejects:
        given.setdefault("rejects", rejects)
    given["mapping"] = mapping_of(arguments)
    return Reading.of(settings, cast(ReadingKeywords, given))


def _dry_run(arguments: Namespace) -> Status:
    """Shows how the logs would be read, and stores nothing."""
    from stream_recs.files.logs.preview import preview
    from stream_recs.files.logs.reader import read_logs, report_bad_rows

    settings = settings_of(arguments)
    previews = []
    reading = _reading(arguments, settings)
    rule = Rule().changed(settings.ratings)
    if settings.redis or has_store(Path(settings.data).expanduser()):  # it may have declared types
        with opened(arguments, create=True) as recs:
            rule = recs.writer().rule()
    with Progress("", show_notes=False) as progress:
        for log in read_logs(arguments.files, rule.event_types, reading, progress, storing=False):
            report_bad_rows(log, reading, progress)
            previews.append(preview(log))
    counts = {
        "accepted": sum(one.events for one in previews),
        "duplicates": 0,
        "ignored": 0,
        "rejected": sum(one.rejected for one in previews),
    }
    text = "\n\n".join([*map(_described, previews), "This was a dry run: nothing was stored."])
    show(counts | {"dry_run": True, "files": previews}, text, as_json=arguments.json)
    if any(one.obstacle for one in previews):
        return Status.FAILED
    return Status.SOME_REJECTED if counts["rejected"] else Status.DONE


def _described(found: "Preview") -> str:
    """A log's preview as a table under the file's name."""
    rows = []
    for index, note in enumerate(found.mapping):
        if note != found.obstacle:
            rows.append(("mapping" if index == 0 else "", note))
    rows.append(("events", f"{found.events:,}, from {found.users:,} users on {found.items:,} items"))
    rows.append(("types", _counted(found.types)))
    rows.append(("times", f"{found.earliest} to {found.latest}" if found.earliest else "none"))
    for index, event in enumerate(found.samples):
        rows.append(("samples" if index == 0 else "", msgspec.json.encode(event).decode()))
    rejected = f"{found.rejected:,}"
    if found.causes:
        rejected += f", for: {_counted(found.causes)}"
    rows.append(("rejected", rejected))
    if found.skipped:
        rows.append(("skipped", f"{found.skipped:,}"))
    if found.obstacle:
        rows.append(("would stop", found.obstacle))
    return f"{printable(found.file)}\n{table((), rows)}"


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _show_tally(counts: Tally, progress: Progress, arguments: Namespace) -> Status:
    text = ", ".join(f"{count:,} {name}" for name, count in msgspec.to_builtins(counts).items())
    show(counts, text, as_json=arguments.json)
    if progress.fruitless_files and not (counts.accepted or counts.duplicates or counts.ignored):
        return Status.FAILED
    return Status.SOME_REJECTED if counts.rejected or progress.fruitless_files else Status.DONE
