"""Applies logs in time order. Each commit carries the file's position, so every row counts exactly once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import msgspec
import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import LogError
from stream_recs.ingest import PROFILE_FULL, Origin, Writer
from stream_recs.learning import Teaching
from stream_recs.logs.identity import extended, recognise, refuse_if_published
from stream_recs.logs.order import Order
from stream_recs.logs.overlap import refuse_overlap, sample_of
from stream_recs.logs.reader import Log, Reading, read_logs, report_bad_rows
from stream_recs.logs.watcher import Watcher
from stream_recs.outcomes import Outcome, Tally
from stream_recs.rewriting import BULK_JOURNAL_BYTES, JOURNAL_BYTES
from stream_recs.store.settling import settle, settle_unless_busy
from stream_recs.store.shard import Move, Shard, SourceMoved
from stream_recs.store.sources import FILE, SAMPLE, FilePosition, files_among


def replay(writer: Writer, paths: Sequence[Path], reading: Reading, watcher: Watcher, *, as_new: bool = False) -> Tally:
    counts = Tally()
    for log in read_logs(paths, writer.rule().event_types, reading, watcher):
        try:
            _Replay(writer, log, watcher, counts).run(reading, as_new=as_new)
        except SourceMoved:
            raise LogError(
                f"{log.path}: another replay is applying it, or Redis lost its last commits; run this again"
            ) from None
        del log  # before the next is read
    for shard in writer.namespace.shards:
        if counts.accepted or shard.state().cursor:
            settle(shard)
    return counts


class _Replay:
    """Each shard has a position of its own in the file, and takes its own users' events from there on."""

    def __init__(self, writer: Writer, log: Log, watcher: Watcher, counts: Tally) -> None:
        self._writer, self._log, self._watcher, self._counts = writer, log, watcher, counts
        self._shard_of = writer.namespace.places(log.events.user)
        self._orders: dict[tuple[int, int], Order] = {}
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
        unchanged = furthest and (furthest.end, furthest.rows) == (len(log.events), log.rows)
        whole = furthest if furthest and unchanged else extended(log, furthest)
        steps = [
            self._steps(shard, own.get(self._source, ""), whole, rejected)
            for shard, own in zip(shards, sources, strict=True)
        ]
        for _ in zip_longest(*steps):
            self._watcher.applying(log.path, self._done, max(self._left, self._done))

    def _reject(self, reading: Reading, position: FilePosition | None) -> int:
        rejected = report_bad_rows(self._log, reading, self._watcher, position.rows if position else 0)
        self._counts.rejected += rejected
        self._counts.duplicates += (known := len(self._log.bad_rows) - rejected)
        if known:
            self._watcher.noted(
                f"{self._log.path}: of the duplicates, {known:,} were rejected before and are still left out."
            )
        return rejected

    def _steps(self, shard: Shard, stored: str, whole: FilePosition, rejected: int) -> Iterator[None]:
        """Finishes the extent of the file that the shard was in, then takes what the file has grown by."""
        own, extents = self._shard_of == shard.place, []
        position = msgspec.json.decode(stored, type=FilePosition) if stored else None
        applied = np.count_nonzero(own[: position.end]) if position else 0
        if position and position.start + position.done < position.end:
            applied -= np.count_nonzero(own[position.start :][self._order(position).places[position.done :]])
            extents.append(position)
        if rejected or not position or position.end < whole.end:
            extents.append(msgspec.structs.replace(whole, start=position.end if position else 0, done=0))
        self._counts.duplicates += int(applied)
        self._left += int(np.count_nonzero(own) - applied)
        yield

        for extent in extents:
            order = self._order(extent)
            for at, end in order.batches(extent.done, len(self._writer.rewriters)):
                if at == order.history and shard.state().backlog > 2 * JOURNAL_BYTES:
                    settle_unless_busy(shard)  # or each lesson would have the whole journal to add up
                batch = extent.start + order.places[at:end]
                after = msgspec.json.encode(msgspec.structs.replace(extent, done=at + len(batch))).decode()
                moves, left_out = [Move(self._source, stored, after)], {}
                if not at and extent is not position:
                    moves.append(Move(name := SAMPLE + self._source, shard.positions([name])[0], self._sample))
                    left_out = {} if shard.place else {"rejected": rejected}
                teaching = Teaching.NOT if at < order.history else Teaching.EAGERLY
                origin = Origin(moves, left_out, journal_bytes=BULK_JOURNAL_BYTES, teaching=teaching)
                self._commit(shard, batch[own[batch]], extent.undated_time, origin)
                stored = after
                yield

    def _commit(self, shard: Shard, rows: Array, undated_time: int, origin: Origin) -> None:
        origin = replace(origin, name=lambda place: f"{self._source}:{rows[place]}")
        outcome = self._writer.apply(self._log.events[rows].timed(undated_time, undated=True), origin, shard)
        self._counts.add(outcome)
        self._done += len(rows)
        for line in self._log.lines[rows[outcome == Outcome.REJECTED]].tolist():
            self._watcher.rejected(self._log.path, line, PROFILE_FULL)

    def _order(self, extent: FilePosition) -> Order:
        if (span := (extent.start, extent.end)) not in self._orders:
            self._orders[span] = Order(self._log.events[extent.start : extent.end], extent.undated_time)
        return self._orders[span]

    @cached_property
    def _sample(self) -> str:
        return sample_of(self._log.events)
