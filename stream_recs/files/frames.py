"""The events or the catalogue entries in a data frame, read through the same mapping as a file."""

from collections.abc import Collection, Mapping
from typing import Any

from stream_recs.api import times
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.events import Checked, check_records
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.api.replies import Rejection
from stream_recs.files.catalogue.reader import read_catalogue
from stream_recs.files.formats.tables import Frame
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher


def events_in(table: Any, mapping: Mapping[str, Any], types: Collection[str], placeholders: Collection[str]) -> Checked:
    """Indexes count the frame's rows from 0. One that the mapping skips is in neither the events nor the rejected."""
    frame = Frame(table)
    if not len(frame.table):
        return check_records([], types)
    reading = Reading(read_options(MappingOptions, mapping), placeholders=placeholders)
    (log,) = read_logs([frame], types, reading, Watcher())
    return Checked(log.events, log.lines.astype(int) - 1, {bad.line - 1: bad.cause for bad in log.bad_rows.since()})


class _Rejections(Watcher):
    def __init__(self) -> None:
        self.found: list[Rejection] = []

    def rejected(self, path: object, line: int, cause: str) -> None:
        self.found.append(Rejection(line - 1, cause))


def entries_in(table: Any, mapping: Mapping[str, Any]) -> tuple[list[dict[str, Any]], list[Rejection]]:
    """One entry for each item, as `put_items` takes it, and the rows that were rejected."""
    frame = Frame(table)
    rejections = _Rejections()
    entries = (
        read_catalogue([frame], read_options(CatalogueOptions, mapping), rejections).entries if len(frame.table) else []
    )
    records = [{"item": item, **fields} for item, fields in entries]
    for record in records:
        for name in record.keys() & {"published", "expires"}:
            record[name] = record[name] and times.write_time(record[name])
    return records, rejections.found
