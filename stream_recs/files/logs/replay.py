"""Applies logs. The ledger tells which rows the store holds already, so a replay can be killed or repeated at will."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from stream_recs.api import times
from stream_recs.api.events import Events
from stream_recs.api.outcomes import Outcome, Tally
from stream_recs.arrays import Array
from stream_recs.files.formats.files import Source
from stream_recs.files.logs.format_1 import applied_by_format_1, refuse_another_mapping
from stream_recs.files.logs.order import Order
from stream_recs.files.logs.reader import Log, Reading, read_logs, report_bad_rows
from stream_recs.files.logs.rows import file_of, ordinals, refusal, whole_row_digests
from stream_recs.files.logs.watcher import Watcher
from stream_recs.store.commits import Move
from stream_recs.store.shard import SourceConflict
from stream_recs.store.sources import REPORTED, FilePosition, files_of_format_1, undated_time
from stream_recs.store.upkeep.compaction import compact, compact_unless_busy
from stream_recs.write.batches import Origin
from stream_recs.write.screening import AMBIGUITIES
from stream_recs.write.training import Training
from stream_recs.write.transaction import BULK_JOURNAL_BYTES, JOURNAL_BYTES
from stream_recs.write.writer import Writer


class _Reported(msgspec.Struct, frozen=True):
    """How far a file's bad rows have been reported: through so many rows, whose events had this digest."""

    rows: int = 0
    events: int = 0
    digest: str = ""


def replay(
    writer: Writer, paths: Sequence[Source], reading: Reading, watcher: Watcher, *, as_new: bool = False
) -> Tally:
    """Applies the rows of the logs that the store lacks, and counts what became of every row."""
    tally = Tally()
    for log in read_logs(paths, writer.rule().event_types, reading, watcher):
        writer.namespace.lay_out()
        applied, position = applied_by_format_1(log, writer.namespace)
        if not position and not as_new:
            refuse_another_mapping(log, files_of_format_1(writer.namespace.home))
        rows, is_new = _new_rows(writer, log, applied, position, as_new=as_new)
        tally.skip(log.skipped)
        tally.duplicates += int(np.count_nonzero(~is_new))
        _report_bad_rows(writer, log, position, reading, watcher, tally)
        _apply(writer, log, rows, is_new, watcher, tally)
        del log, rows  # before the next is read
    if tally.accepted:
        writer.sweep()
    for shard in writer.namespace.shards:
        if tally.accepted or shard.state().cursor:
            compact(shard)
    return tally


def _new_rows(
    writer: Writer, log: Log, applied: Array, position: FilePosition | None, *, as_new: bool
) -> tuple[Events, Array]:
    """The log's rows, and a mark on those that the store lacks. Refuses the log if that cannot be told."""
    file = file_of(log, as_new=as_new)
    if position:
        # Its rows up to the position are told by that, and its undated ones keep their time.
        file = msgspec.structs.replace(file, as_new=as_new or position.latest is None)
        undated_time(writer.namespace.home, file, position.undated_time)
        ordinal = np.ones(len(applied), np.int32)
        ordinal[~applied] = ordinals(log.events[~applied])
    else:
        ordinal = ordinals(log.events)
    found = writer.dry_run(log.events.of_file(file, ordinal))
    unfinished_end = position.end if position else 0
    is_unfinished = np.arange(len(applied)) < unfinished_end
    causes = {
        index: cause for index, cause in found.causes.items() if cause in AMBIGUITIES and not is_unfinished[index]
    }
    if causes:
        raise refusal(log, file, causes)
    rows = log.events.of_file(msgspec.structs.replace(file, as_new=True), ordinal)
    is_new = ~applied & (found.outcome != Outcome.DUPLICATE)
    return rows, is_new


def _report_bad_rows(
    writer: Writer, log: Log, position: FilePosition | None, reading: Reading, watcher: Watcher, tally: Tally
) -> None:
    """Reports and counts the log's bad rows. Those that an earlier run reported count among the duplicates."""
    if not len(log.bad_rows):
        return
    home = writer.namespace.home
    source = REPORTED + log.first_row
    (stored,) = home.positions([source])
    before = msgspec.json.decode(stored or "{}", type=_Reported)
    reported_rows = position.rows if position else 0
    if before.events and before.digest == _digest(log.events[: before.events]):
        reported_rows = max(reported_rows, before.rows)
    rejected = report_bad_rows(log, reading, watcher, reported_rows)
    tally.rejected += rejected
    known = len(log.bad_rows) - rejected
    if known:
        tally.duplicates += known
        watcher.noted(f"{log.path}: of the duplicates, {known:,} were rejected before and are still left out.")
    if rejected:
        reported = _Reported(log.rows, len(log.events), _digest(log.events))
        move = Move(source, stored, msgspec.json.encode(reported).decode())
        no_events = log.events[:0]
        with suppress(SourceConflict):  # another replay of the file has counted them
            writer.apply(no_events, Origin([move], {"rejected": rejected}), home)


def _digest(events: Events) -> str:
    return xxh3_64_hexdigest(whole_row_digests(events).data)


def _apply(writer: Writer, log: Log, rows: Events, is_new: Array, watcher: Watcher, tally: Tally) -> None:
    """Commits the new rows, batch by batch."""
    total = int(np.count_nonzero(is_new))
    done = 0
    if not total:
        return
    shards = writer.namespace.shards
    order = Order(rows, times.now())
    for start, end in order.batches(len(shards)):
        if start == order.history:
            for shard in shards:
                if shard.state().backlog > 2 * JOURNAL_BYTES:
                    compact_unless_busy(shard)  # or each training example would add up the whole journal
        batch = order.indexes[start:end]
        batch = batch[is_new[batch]]
        training = Training.NOT if start < order.history else Training.EAGERLY
        origin = Origin(journal_bytes=BULK_JOURNAL_BYTES, training=training, is_in_time_order=False)
        found = writer.apply(rows[batch], origin)
        tally.add(found.outcome)
        for index, cause in found.causes.items():
            watcher.rejected(log.path, int(log.lines[batch[index]]), cause)
        done += len(batch)
        if len(batch):
            watcher.applying(log.path, done, total)
