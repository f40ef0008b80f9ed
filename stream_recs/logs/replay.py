"""Applies logs in time order. Each commit carries the file's position, so every row counts exactly once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import msgspec
import numpy as np

from stream_recs.arrays import Array, numbered, run_heads
from stream_recs.errors import LogError
from stream_recs.ingest import PROFILE_FULL, Origin, Writer
from stream_recs.learning import Teaching
from stream_recs.logs.identity import extended, recognise, refuse_if_published
from stream_recs.logs.overlap import refuse_overlap, sample_of
from stream_recs.logs.reader import Log, Reading, read_logs, report_bad_rows, time_order
from stream_recs.logs.watcher import Watcher
from stream_recs.outcomes import Outcome, Tally
from stream_recs.rewriting import BULK_JOURNAL_BYTES, JOURNAL_BYTES
from stream_recs.store.settling import settle, settle_unless_busy
from stream_recs.store.shard import Move, Shard, SourceMoved
from stream_recs.store.sources import FILE, SAMPLE, FilePosition, files_among

_COMMITS = 40  # for the end of a log; `auto` learns from the start of each
_HISTORY_PER_COMMIT, _USERS_PER_COMMIT = 20_000, 4000  # which keeps the call to Redis short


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
    for shard in writer.namespace.shards:
        if counts.accepted or shard.state().cursor:
            settle(shard)
    return counts


def _history(events: int) -> int:
    """How many of a log's events are history. Stored positions count in this order, so it is part of the format."""
    return max(events - min(max(events // 5, 10_000), 100_000), 0)


class _Replay:
    """Each shard has a position of its own in the file, and takes its own users' events from there on."""

    def __init__(self, writer: Writer, log: Log, watcher: Watcher, counts: Tally) -> None:
        self._writer, self._log, self._watcher, self._counts = writer, log, watcher, counts
        self._shard_of = writer.namespace.places(log.events.user)
        self._orders: dict[tuple[int, int], Array] = {}
        self._done = self._left = 0

    def run(self, reading: Reading, *, as_new: bool) -> None:
        log, shards = self._log, self._writer.namespace.shards
        self._counts.skip(log.skipped)
        if not len(log.events):
            self._writer.apply(log.events, Origin(left_out={"rejected": self._reject(reading, None)}))
            return
        sources = [shard.sources(FILE) for shard in shards]
        files = [files_among(own) for own in sources]
        known = dict(sorted((entry for own in files for entry in own.items()), key=lambda entry: entry[1].end))
        self._source = recognise(log, known, as_new=as_new)
        furthest = known.pop(self._source, None)
        if not as_new and len(new := log.events[furthest.end if furthest else 0 :]):
            refuse_if_published(log, shards[0])
            refuse_overlap(log, new, known, shards)
        rejected = self._reject(reading, files[0].get(self._source))
        whole = (
            furthest
            if furthest and (furthest.end, furthest.rows) == (len(log.events), log.rows)
            else extended(log, furthest)
        )
        steps = [
            self._steps(shard, own.get(self._source, ""), whole, rejected)
            for shard, own in zip(shards, sources, strict=True)
        ]
        for _ in zip_longest(*steps):
            self._watcher.applying(log.path, self._done, max(self._left, self._done))

    def _reject(self, reading: Reading, position: FilePosition | None) -> int:
        rejected = report_bad_rows(self._log, reading, self._watcher, position.rows if position else 0)
        self._counts.rejected += rejected
        self._counts.duplicates += len(self._log.bad_rows) - rejected
        return rejected

    def _steps(self, shard: Shard, stored: str, whole: FilePosition, rejected: int) -> Iterator[None]:
        """Finishes the extent of the file that the shard was in, then takes what the file has grown by."""
        own, extents = self._shard_of == shard.place, []
        position = msgspec.json.decode(stored, type=FilePosition) if stored else None
        applied = np.count_nonzero(own[: position.end]) if position else 0
        if position and position.start + position.done < position.end:
            applied -= np.count_nonzero(own[self._order(position)[position.done :]])
            extents.append(position)
        if rejected or not position or position.end < whole.end:
            extents.append(msgspec.structs.replace(whole, start=position.end if position else 0, done=0))
        self._counts.duplicates += int(applied)
        self._left += int(np.count_nonzero(own) - applied)
        yield

        for extent in extents:
            order = self._order(extent)
            for at, end in self._batches(order, extent.done):
                if at == _history(len(order)) and shard.state().backlog > 2 * JOURNAL_BYTES:
                    settle_unless_busy(shard)  # or each lesson would have the whole journal to add up
                batch = order[at:end]
                after = msgspec.json.encode(msgspec.structs.replace(extent, done=at + len(batch))).decode()
                moves, left_out = [Move(self._source, stored, after)], {}
                if not at and extent is not position:
                    moves.append(Move(name := SAMPLE + self._source, shard.positions([name])[0], self._sample))
                    left_out = {} if shard.place else {"rejected": rejected}
                origin = Origin(
                    moves,
                    left_out,
                    None,
                    BULK_JOURNAL_BYTES,
                    Teaching.NOT if at < _history(len(order)) else Teaching.EAGERLY,
                )
                self._commit(shard, batch[own[batch]], extent.undated_time, origin)
                stored = after
                yield

    def _batches(self, order: Array, at: int) -> Iterator[tuple[int, int]]:
        history, shards = _history(len(order)), len(self._writer.rewriters)
        while True:
            end = (
                min(at + _HISTORY_PER_COMMIT * shards, history)
                if at < history
                else at + max((len(order) - history) // _COMMITS, 200)
            )
            if at < history:
                users = np.flatnonzero(run_heads(self._log.events.user[order[at:end]]))
                end = at + int(users[_USERS_PER_COMMIT * shards]) if len(users) > _USERS_PER_COMMIT * shards else end
            yield at, end
            if (at := end) >= len(order):
                return

    def _commit(self, shard: Shard, rows: Array, undated_time: int, origin: Origin) -> None:
        origin = replace(origin, name=lambda place: f"{self._source}:{rows[place]}")
        outcome = self._writer.apply(self._log.events[rows].timed(undated_time, undated=True), origin, shard)
        self._counts.add(outcome)
        self._done += len(rows)
        for line in self._log.lines[rows[outcome == Outcome.REJECTED]].tolist():
            self._watcher.rejected(self._log.path, line, PROFILE_FULL)

    def _order(self, extent: FilePosition) -> Array:
        """The history goes user by user, which writes each profile once. The end goes by time, for `auto` to learn."""
        if (span := (extent.start, extent.end)) not in self._orders:
            events = self._log.events[extent.start : extent.end]
            order = time_order(np.where(events.time, events.time, extent.undated_time)).astype(np.uint32)
            history = order[: _history(len(order))]
            history[:] = history[np.argsort(numbered(events.user)[1][history], kind="stable")]
            self._orders[span] = order + np.uint32(extent.start)
        return self._orders[span]

    @cached_property
    def _sample(self) -> str:
        return sample_of(self._log.events)
