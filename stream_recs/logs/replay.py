"""Applies logs in time order. Each commit carries the file's position, so every row counts exactly once."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from stream_recs.errors import LogError
from stream_recs.ingest import EVENTS_PER_COMMIT, PROFILE_FULL, Writer
from stream_recs.logs.identity import extended, recognise, refuse_if_published
from stream_recs.logs.overlap import refuse_overlap, sample_of
from stream_recs.logs.reader import Log, Reading, read_logs, report_bad_rows, time_order
from stream_recs.logs.watcher import Watcher
from stream_recs.outcomes import Outcome, Tally
from stream_recs.store.settling import settle
from stream_recs.store.shard import Move, SourceMoved
from stream_recs.store.sources import FILE, SAMPLE, FilePosition, files_among

_JOURNAL_BYTES = 48 << 20  # settling a few long journals costs far less than many short ones
_COMMITS = 40  # `auto` learns from the start of each


def replay(writer: Writer, paths: Sequence[Path], reading: Reading, watcher: Watcher, *, as_new: bool = False) -> Tally:
    counts = Tally()
    for log in read_logs(paths, writer.rule().event_types, reading, watcher):
        try:
            _Replay(writer, log, watcher, counts).run(reading, as_new=as_new)
        except SourceMoved:
            raise LogError(
                f"{log.path}: another replay is applying it; run this again once that one has ended"
            ) from None
        del log  # before the next is read
    if counts.accepted or writer.shard.state().cursor:
        settle(writer.shard)
    return counts


def _commit_size(events: int) -> int:
    return min(max(events // _COMMITS, 200), EVENTS_PER_COMMIT)


class _Replay:
    def __init__(self, writer: Writer, log: Log, watcher: Watcher, counts: Tally) -> None:
        self._writer, self._log, self._watcher, self._counts = writer, log, watcher, counts
        self._source = self._stored = ""

    def run(self, reading: Reading, *, as_new: bool) -> None:
        log, shard, position = self._log, self._writer.shard, None
        if len(log.events):
            known = files_among(sources := shard.sources(FILE))
            self._source = recognise(log, known, as_new=as_new)
            self._stored, position = sources.get(self._source, ""), known.pop(self._source, None)
            if not as_new and len(new := log.events[position.end if position else 0 :]):
                refuse_if_published(log, shard)
                refuse_overlap(log, new, known, shard)
        rejected = report_bad_rows(log, reading, self._watcher, position.rows if position else 0)
        self._counts.rejected += rejected
        self._counts.duplicates += len(log.bad_rows) - rejected
        self._counts.skip(log.skipped)
        if not len(log.events):
            self._writer.apply(log.events, left_out={"rejected": rejected})
            return
        if position:
            self._counts.duplicates += position.start + position.done
            if position.start + position.done < position.end:
                self._apply(position, [], 0)
        if rejected or not position or position.end < len(log.events):
            sample = Move(name := SAMPLE + self._source, shard.positions([name])[0], sample_of(log.events))
            self._apply(extended(log, position), [sample], rejected)

    def _apply(self, position: FilePosition, first_moves: list[Move], rejected: int) -> None:
        events = self._log.events[position.start : position.end]
        order = time_order(np.where(events.time, events.time, position.undated_time))[position.done :]
        size = _commit_size(len(events))
        self._watcher.applying(self._log.path, 0, len(order))
        for at in range(0, max(len(order), 1), size):
            batch = events[places := order[at : at + size]].timed(position.undated_time, undated=True)
            position = msgspec.structs.replace(position, done=position.done + len(batch))
            move = Move(self._source, self._stored, msgspec.json.encode(position).decode())
            moves, left_out = ([move], {}) if at else ([move, *first_moves], {"rejected": rejected})
            outcome = self._writer.apply(batch, moves, left_out, _JOURNAL_BYTES)
            self._stored = move.after

            self._counts.add(outcome)
            for line in self._log.lines[position.start + places[outcome == Outcome.REJECTED]].tolist():
                self._watcher.rejected(self._log.path, line, PROFILE_FULL)
            self._watcher.applying(self._log.path, at + len(batch), len(order))
