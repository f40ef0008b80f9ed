"""Applies logs in time order. Each commit carries the file's position, so every row counts exactly once."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from stream_recs.errors import LogError
from stream_recs.ingest import EVENTS_PER_COMMIT, PROFILE_FULL, Writer
from stream_recs.logs.identity import extended, recognise, refuse_if_published
from stream_recs.logs.reader import Log, read_log, time_order
from stream_recs.logs.watcher import Watcher
from stream_recs.outcomes import Outcome, Tally
from stream_recs.store.settling import settle
from stream_recs.store.shard import Move, SourceMoved
from stream_recs.store.sources import FilePosition, files_among

_JOURNAL_BYTES = 48 << 20  # settling a few long journals costs far less than many short ones
_COMMITS = 40  # `auto` learns from the start of each


def replay(writer: Writer, paths: Sequence[Path], watcher: Watcher | None = None, *, as_new: bool = False) -> Tally:
    watcher, counts = watcher or Watcher(), Tally()
    for path in paths:
        log = read_log(path, writer.rule().event_types, partial(watcher.reading, path))
        watcher.read(log)
        try:
            _Replay(writer, log, watcher, counts).run(as_new=as_new)
        except SourceMoved:
            raise LogError(f"{path}: another replay is applying it; run this again once that one has ended") from None
    if counts.accepted or writer.shard.state().cursor:
        settle(writer.shard)
    return counts


def _commit_size(events: int) -> int:
    return min(max(events // _COMMITS, 200), EVENTS_PER_COMMIT)


class _Replay:
    def __init__(self, writer: Writer, log: Log, watcher: Watcher, counts: Tally) -> None:
        self._writer, self._log, self._watcher, self._counts = writer, log, watcher, counts
        self._source = self._stored = ""

    def run(self, *, as_new: bool) -> None:
        log, position = self._log, None
        if len(log.events):
            sources = self._writer.shard.sources()
            self._source = recognise(log, known := files_among(sources), as_new=as_new)
            self._stored, position = sources.get(self._source, ""), known.get(self._source)
            if not as_new and (not position or position.end < len(log.events)):
                refuse_if_published(log, sources)
        bad_rows = [bad for bad in log.bad_rows if not position or bad.row >= position.rows]
        for bad in bad_rows:
            self._watcher.rejected(log.path, bad.line, bad.cause)
        self._counts.rejected += len(bad_rows)
        self._counts.duplicates += len(log.bad_rows) - len(bad_rows)
        if not len(log.events):
            self._writer.apply(log.events, left_out={"rejected": len(bad_rows)})
            return
        if position:
            self._counts.duplicates += position.start + position.done
            if position.start + position.done < position.end:
                self._apply(position, 0)
        if bad_rows or not position or position.end < len(log.events):
            self._apply(extended(log, position), len(bad_rows))

    def _apply(self, position: FilePosition, rejected: int) -> None:
        events = self._log.events[position.start : position.end].timed(position.undated_time, undated=True)
        order, size = time_order(events.time)[position.done :], _commit_size(len(events))
        self._watcher.applying(self._log.path, 0, len(order))
        for at in range(0, max(len(order), 1), size):
            batch = events[places := order[at : at + size]]
            position = msgspec.structs.replace(position, done=position.done + len(batch))
            move = Move(self._source, self._stored, msgspec.json.encode(position).decode())
            outcome = self._writer.apply(batch, [move], {} if at else {"rejected": rejected}, _JOURNAL_BYTES)
            self._stored = move.after

            self._counts.add(outcome)
            for line in self._log.lines[position.start + places[outcome == Outcome.REJECTED]].tolist():
                self._watcher.rejected(self._log.path, line, PROFILE_FULL)
            self._watcher.applying(self._log.path, at + len(batch), len(order))
