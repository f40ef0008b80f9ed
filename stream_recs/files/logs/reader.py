"""Reads a log, whole, into valid events and the rows that are not."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from stream_recs.api.errors import InputError
from stream_recs.api.events import FIELDS, PLACEHOLDER_USERS, Checked, Events
from stream_recs.api.mapping import FormatOptions, MappingOptions, ReadingKeywords, read_options
from stream_recs.api.progress import Progress
from stream_recs.api.readers import complaint
from stream_recs.api.settings import Settings
from stream_recs.api.type_names import plain
from stream_recs.arrays import Integers
from stream_recs.files.formats.blocks import Block, RecordBlock, TableBlock
from stream_recs.files.formats.files import Source, each_file, read_blocks
from stream_recs.files.logs.buffer import EventBuffer
from stream_recs.files.logs.misreading import Warnings
from stream_recs.files.logs.rejects import BadRows
from stream_recs.files.logs.watcher import Watcher
from stream_recs.files.mapping import sources
from stream_recs.files.mapping.conventions import Conventions
from stream_recs.files.mapping.finder import Unmapped
from stream_recs.files.mapping.names import COLUMNS, SECOND_CHOICES
from stream_recs.files.mapping.plan import check_complete, plan_for
from stream_recs.files.mapping.translator import Span, Translator


@dataclass(frozen=True, slots=True)
class Reading:
    """How logs are to be read."""

    mapping: MappingOptions = field(default_factory=MappingOptions)
    span: Span = field(default_factory=Span)
    rejects: Path | None = None  # the file or folder for rejected rows
    placeholders: Collection[str] = PLACEHOLDER_USERS

    @classmethod
    def of(cls, settings: Settings, given: ReadingKeywords) -> "Reading":
        """From the `[mapping]` settings and what was given for this run."""
        options = read_options(MappingOptions, settings.mapping, given.get("mapping", {}))

        def limit(name: str, value: object) -> int | None:
            conventions = Conventions(FormatOptions(time_zone=options.time_zone), guessing=False)
            try:
                return None if value is None else conventions.time(value)
            except ValueError:
                cause = "is not a time such as 2026-05-01 or 2026-05-01T20:15:00Z"
                raise InputError(complaint(name, value, cause)) from None

        span = Span(limit("since", given.get("since")), limit("until", given.get("until")))
        if span.since is not None and span.until is not None and span.since >= span.until:
            raise InputError("since: must be before until")
        return cls(options, span, Path(given["rejects"]) if "rejects" in given else None, settings.placeholder_users)


@dataclass(frozen=True, slots=True)
class Log:
    path: Path
    events: Events  # in the file's order; those without a time have none yet
    lines: Integers  # where each of them starts
    bad_rows: BadRows
    skipped: int  # by the mapping, or as outside the span
    rows: int  # up to the last that was not skipped
    first_row: str  # a digest of it, which is the same under any mapping
    first_line: int  # where that row starts
    of_rejects: bool
    respelled: bool  # whether its users or items are other ids than version 0.1 made of them
    span: Span
    notes: list[str]  # the mapping that was chosen, then anything that looks odd
    obstacle: str | None  # why it should not be stored as it was read


def read_logs(
    paths: Sequence[Source], types: Collection[str], reading: Reading, watcher: Watcher, *, storing: bool = True
) -> Iterator[Log]:
    """Reads logs, one at a time. Unless `storing`, an obstacle is left in the log and not raised."""

    def read(name: Path, file: Source) -> Log:
        log = read_log(name, file, types, reading, partial(watcher.reading, name))
        if log.obstacle and storing:
            raise ValueError(f"{log.obstacle}. Nothing of it was stored")
        watcher.read(name, log.notes)
        if not len(log.events) and not len(log.bad_rows):
            watcher.gave_nothing(name)
        return log

    # A generator would hold each log in memory while it read the next.
    return map(itemgetter(1), each_file(paths, read))


def read_log(name: Path, file: Source, types: Collection[str], reading: Reading, progress: Progress) -> Log:
    translator = Translator(reading.mapping, types, reading.placeholders, reading.span, guessing=True)
    buffer = EventBuffer()
    bad_rows = BadRows()
    warnings = Warnings(translator)
    rows = 0
    last_row = 0
    for block in read_blocks(file, reading.mapping, header_names(reading.mapping), progress):
        if block.lines:
            block, checked = check_block(block, translator)
            warnings.see(block, checked)
            buffer.add(checked.events, np.asarray(block.lines, np.uint32)[checked.indexes])
            bad_rows.add(block, checked.rejected, rows)
            last = max(checked.indexes.max(initial=-1), max(checked.rejected, default=-1))
            if last >= 0:
                last_row = rows + int(last) + 1
            rows += len(block.lines)
    if not rows:
        raise ValueError("is empty: it has no rows of events")
    corrections = translator.conventions.corrections()
    scale = None if corrections else warnings.rating_scale()
    if scale:
        corrections["rating_scale"] = scale
    if corrections:
        del buffer
        mapping = msgspec.structs.replace(reading.mapping, **corrections)
        return read_log(name, file, types, replace(reading, mapping=mapping), progress)
    events, lines = buffer.joined()
    return Log(
        path=name,
        events=events,
        lines=lines,
        bad_rows=bad_rows,
        skipped=rows - len(events) - len(bad_rows),
        rows=last_row,
        first_row=xxh3_64_hexdigest(ascii(warnings.first_row).encode()),
        first_line=warnings.first_line,
        of_rejects=warnings.of_rejects,
        respelled=translator.respelled,
        span=reading.span,
        notes=warnings.notes(),
        obstacle=warnings.obstacle(events, rows),
    )


def report_bad_rows(log: Log, reading: Reading, watcher: Watcher, since: int = 0) -> int:
    """Reports and saves the rejected rows from the row `since` on, and returns how many they are."""
    found = 0
    for bad in log.bad_rows.since(since):
        watcher.rejected(log.path, bad.line, bad.cause)
        found += 1
    if found and reading.rejects:
        try:
            saved = log.bad_rows.save(log.path, reading.rejects, reading.mapping.encoding, since)
            watcher.noted(
                f"The rejected rows are in {saved}: correct them there, and pass that file with the same flags."
            )
        except OSError as error:
            watcher.noted(f"The rejected rows cannot be saved in {reading.rejects}: {error.strerror}. See --rejects.")
    return found


def header_names(options: MappingOptions) -> set[str]:
    """The plain names by which a header is recognised."""
    spellings = [getattr(options, name) for name in FIELDS]
    given = {plain(str(spelling)) for spelling in spellings if spelling}
    return {*COLUMNS, *SECOND_CHOICES, *sources.header_names("log"), *(name for name in given if not name.isdecimal())}


def check_block(block: Block, translator: Translator) -> tuple[Block, Checked]:
    """The events in a block, and the block with one row for each."""
    if not isinstance(block, RecordBlock) and _holds_lists(block, translator):
        block = RecordBlock(block.records(), block.lines)
    if isinstance(block, RecordBlock):
        records, origins = translator.expanded(block.records)
        return RecordBlock(records, [block.lines[origin] for origin in origins]), translator.records(records)
    plan = plan_for(block.names, translator.options, translator.types, keyed=False)
    check_complete(plan, block.names)
    return block, translator.rows(block, plan, block.rejected)


def _holds_lists(block: TableBlock, translator: Translator) -> bool:
    """Whether each row of a table may be several events."""
    with suppress(Unmapped):
        path = translator.list_path(tuple(block.names))
        return any(name.partition(".")[0] == path[0] for name in block.names) if path else False
    return False
