"""Applies logs in time order. Each commit carries the file's position, so every row counts exactly once."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from stream_recs.errors import LogError
from stream_recs.ingest import EVENTS_PER_COMMIT, PROFILE_FULL, Outcome, Writer
from stream_recs.logs.identity import FilePosition, extended, files_among, recognise
from stream_recs.logs.reader import Log, read_log
from stream_recs.store.settling import settle
from stream_recs.store.shard import Move, SourceMoved

_JOURNAL_BYTES = 48 << 20  # settling a few long journals costs far less than many short ones


class Replayed(msgspec.Struct):
    """Each row counts in one of the four. Rows that an earlier replay took are `duplicates`."""

    accepted: int = 0
    duplicates: int = 0
    ignored: int = 0
    rejected: int = 0


class Watcher:
    """Is told how a replay is going. This one says nothing."""

    def reading(self, path: Path, done: int) -> None:
        """`done` bytes of the file have been read."""

    def read(self, log: Log) -> None:
        """The file has been read, and is about to be applied."""

    def applying(self, path: Path, done: int, total: int) -> None:
        """`done` of the events that were left have been applied."""

    def rejected(self, path: Path, line: int | None, cause: str) -> None:
        """A row is left out."""


def replay(writer: Writer, paths: Sequence[Path], watcher: Watcher | None = None, *, as_new: bool = False) -> Replayed:
    watcher, counts = watcher or Watcher(), Replayed()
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


class _Replay:
    def __init__(self, writer: Writer, log: Log, watcher: Watcher, counts: Replayed) -> None:
        self._writer, self._log, self._watcher, self._counts = writer, log, watcher, counts
        self._source = self._stored = ""

    def run(self, *, as_new: bool) -> None:
        log, position = self._log, None
        if len(log.events):
            sources = self._writer.shard.sources()
            self._source = recognise(log, known := files_among(sources), as_new=as_new)
            self._stored, position = sources.get(self._source, ""), known.get(self._source)
        bad_rows = [bad for bad in log.bad_rows if not position or bad.row >= position.rows]
        for bad in bad_rows:
            self._watcher.rejected(log.path, bad.line, bad.cause)
        self._counts.rejected += len(bad_rows)
        self._counts.duplicates += len(log.bad_rows) - len(bad_rows)
        if not len(log.events):
            self._writer.apply(log.events, rejected=len(bad_rows))
            return
        if position:
            self._counts.duplicates += position.start + position.done
            if position.start + position.done < position.end:
                self._apply(position, 0)
        if bad_rows or not position or position.end < len(log.events):
            self._apply(extended(log, position), len(bad_rows))

    def _apply(self, position: FilePosition, rejected: int) -> None:
        events = self._log.events[position.start : position.end].timed(position.undated_time, undated=True)
        order = np.argsort(events.time, kind="stable")[position.done :]
        self._watcher.applying(self._log.path, 0, len(order))
        for at in range(0, max(len(order), 1), EVENTS_PER_COMMIT):
            batch = events[order[at : at + EVENTS_PER_COMMIT]]
            position = msgspec.structs.replace(position, done=position.done + len(batch))
            move = Move(self._source, self._stored, msgspec.json.encode(position).decode())
            outcome = self._writer.apply(batch, [move], 0 if at else rejected, _JOURNAL_BYTES)
            self._stored = move.after

            tally = np.bincount(outcome, minlength=len(Outcome)).tolist()
            self._counts.accepted += tally[Outcome.ACCEPTED]
            self._counts.duplicates += tally[Outcome.DUPLICATE]
            self._counts.ignored += tally[Outcome.IGNORED]
            self._counts.rejected += tally[Outcome.REJECTED]
            for _ in range(tally[Outcome.REJECTED]):
                self._watcher.rejected(self._log.path, None, PROFILE_FULL)
            self._watcher.applying(self._log.path, at + len(batch), len(order))
