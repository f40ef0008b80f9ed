"""Applies fetched records exactly once, whatever order, repeats or gaps the consumer hands them over in."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import msgspec
import numpy as np
from aiokafka import ConsumerRecord

from stream_recs.api import times
from stream_recs.api.errors import TopicError
from stream_recs.api.events import Events, check_records
from stream_recs.arrays import Mask
from stream_recs.kafka.positions import Extent, FirstStart, Position, Positions, checksum_of
from stream_recs.store.announcements import Announcement
from stream_recs.store.shard import USERS_PER_COMMIT, Shard
from stream_recs.worker.choices import Choices
from stream_recs.worker.records import Origins, Rejects, Unpacked, events_in
from stream_recs.worker.rejection_rate import RejectionRate
from stream_recs.worker.unpacking import RecordTranslator
from stream_recs.write.batches import Origin, with_made_up_ids
from stream_recs.write.erasing import repeat_erasures
from stream_recs.write.writer import Writer

log = logging.getLogger("stream_recs.worker")


@dataclass(frozen=True, slots=True)
class Fetch:
    """Every record of a partition from offset `start` up to `end`. Offsets alone would not show one missing."""

    partition: int
    start: int
    end: int
    records: Sequence[ConsumerRecord]


class Intake:
    """Applies a topic's records to every shard, for one thread at a time.

    A call that raises `SourceConflict` or a `StoreError` can simply be made again.
    Each shard has its own offsets. The topic is read from the lowest, and each shard passes over what it has.
    """

    def __init__(self, writer: Writer, topic: str, rejects: Rejects, choices: Choices) -> None:
        self._writer = writer
        self._shard_intake = partial(_ShardIntake, writer, topic, rejects, choices)
        self.applied: dict[int, int] = {}  # each partition's next offset, as last seen

    @cached_property
    def _shards(self) -> list["_ShardIntake"]:
        return [self._shard_intake(shard_writer.shard) for shard_writer in self._writer.shard_writers]

    def positions(self, partitions: Sequence[int]) -> list[Positions]:
        return [shard.positions(partitions) for shard in self._shards]

    def lacks_erasures(self, positions: list[Positions]) -> bool:
        """Whether the store is new to the topic or has been restored, and so may not know of every erasure."""
        restore = self._writer.namespace.home.state().restore
        return any(not own.first_start or own.first_start.restore != restore for own in positions)

    def take_erasures(self, announced: Sequence[Announcement], positions: list[Positions]) -> None:
        """Repeats announced erasures: every namespace's in a store that is new to the topic, or else its own."""
        is_new = not all(own.first_start for own in positions)
        repeat_erasures(
            self._writer, [one for one in announced if is_new or one.namespace == self._writer.namespace.name]
        )

    def starts(
        self, extents: Mapping[int, Extent], positions: list[Positions], wanted: Sequence[int]
    ) -> dict[int, int]:
        """Where to read the `wanted` partitions from. `positions` must have been read before `extents`."""
        starts = [shard.starts(extents, own, wanted) for shard, own in zip(self._shards, positions, strict=True)]
        return {partition: min(own[partition] for own in starts) for partition in wanted}

    def apply(self, fetches: Sequence[Fetch]) -> set[int]:
        """Applies the fetches. Returns the partitions that must be read again, from their stored positions."""
        behind = set()
        for shard in self._shards:
            behind |= shard.apply(fetches)
        self.applied = self._shards[-1].applied
        return behind


class _ShardIntake:
    """One shard's part of `Intake`: its own users' events, committed together with its own offsets."""

    def __init__(self, writer: Writer, topic: str, rejects: Rejects, choices: Choices, shard: Shard) -> None:
        self._writer = writer
        self._topic = topic
        self._rejects = rejects
        self._shard = shard
        self._since = choices.since
        self._accept_gap = choices.accept_gap
        self._offsets_to_skip = choices.skipped
        # Takes the declared event types, and is made anew only when they change.
        self._translator = lru_cache(1)(partial(RecordTranslator, choices.mapping, placeholders=writer.placeholders))
        self._rejection_rate = RejectionRate(topic)
        self.applied: dict[int, int] = {}

    def starts(self, extents: Mapping[int, Extent], positions: Positions, wanted: Sequence[int]) -> dict[int, int]:
        first_start = positions.first_start or positions.begin(extents)
        first_start = positions.begin_late(first_start, extents)
        since = first_start.since if self._since is None else self._since
        skipped = sorted({*first_start.skipped, *self._offsets_to_skip})
        positions.first_start = msgspec.structs.replace(
            first_start, since=since, skipped=skipped, restore=self._writer.namespace.home.state().restore
        )
        starts = {}
        for partition in wanted:
            offset = positions[partition].offset
            start, end = extents[partition]
            if offset < start:
                self._gap(partition, f"offsets {offset} to {start - 1} were removed before they were applied")
            elif offset > end:
                self._gap(
                    partition, f"it ends at offset {end} but was applied up to {offset}, so it was recreated or cut"
                )
            if not start <= offset <= end:
                positions[partition] = Position(start)
            position = positions[partition]
            if position.last is not None and position.last >= start:
                starts[partition] = position.last  # reading it again shows whether the topic was recreated
            else:
                starts[partition] = position.offset
        moves = positions.take_moves()
        if moves:
            self._writer.apply(check_records([], ()).events, Origin(moves), self._shard)
        return starts

    def positions(self, partitions: Sequence[int]) -> Positions:
        return Positions(self._shard, self._topic, partitions)

    def apply(self, fetches: Sequence[Fetch]) -> set[int]:
        partitions = list({fetch.partition for fetch in fetches})
        translator = self._translator(self._writer.rule().event_types)
        positions = self.positions(partitions)
        unpacked = Unpacked(translator)
        behind = set()
        if not positions.first_start:
            return set(partitions)  # the store was emptied
        for fetch in fetches:
            partition = fetch.partition
            position = positions[partition]
            if partition in behind or fetch.start > position.offset:
                behind.add(partition)
                continue
            if _is_recreated(fetch, position):
                self._gap(partition, f"offset {position.last} is not the record that was applied, so it was recreated")
                positions[partition] = Position()
                behind.add(partition)
                continue
            last = None
            for record in fetch.records:
                if record.offset < position.offset:
                    continue
                events, form = events_in(record, translator)
                if unpacked.events and len(unpacked.events) + len(events) > USERS_PER_COMMIT:
                    if last:
                        positions[partition] = Position(last.offset + 1, last.offset, checksum_of(last))
                    self._commit(unpacked, positions)
                    unpacked = Unpacked(translator)
                unpacked.add(record, events, form)
                last = record
            end = max(fetch.end, position.offset)
            if last:
                positions[partition] = Position(end, last.offset, checksum_of(last))
            else:
                positions[partition] = Position(end, position.last, position.last_checksum)
        self._commit(unpacked, positions)
        self.applied = self.applied | {partition: positions[partition].offset for partition in partitions}
        return behind

    def _commit(self, unpacked: Unpacked, positions: Positions) -> None:
        """Commits the shard's events together with the changes to its positions."""
        moves = positions.take_moves()
        if not moves:
            return
        first_start = positions.first_start
        if not first_start:
            return
        checked = unpacked.checked()
        origins = unpacked.origins(checked.indexes)
        events = checked.events.timed(origins.arrival)
        wanted = ~self._too_early(events, origins, first_start)
        for span in first_start.skipped:
            wanted &= (
                (origins.partition != span.partition) | (origins.offset < span.first) | (origins.offset > span.last)
            )
        left_out = {}
        if self._shard.index == 0:  # every shard sees every event, so only the first reports those left out
            # Before the commit, so that a crash between the two repeats a rejection and cannot lose it.
            self._rejects.send(unpacked, checked.rejected)
            self._rejection_rate.note(len(unpacked.events), checked.rejected.values())
            skipped = len(unpacked.events) - len(checked.rejected) - int(np.count_nonzero(wanted))
            left_out = {"rejected": len(checked.rejected), "skipped": skipped}
        wanted &= self._writer.namespace.shard_indexes(events.user) == self._shard.index
        events = events[wanted]
        indexes = checked.indexes[wanted].tolist()
        origin = Origin(moves, left_out, partial(_name_of, unpacked, indexes))
        if len(set(events.user)) <= USERS_PER_COMMIT:
            causes = self._writer.apply(events, origin, self._shard).causes
        else:  # one record that no commit can hold: its events go first, in a way that is safe to repeat
            names = [unpacked.name_of(index) for index in indexes]
            causes = self._writer.apply(with_made_up_ids(events, names)).causes
            self._writer.apply(events[:0], origin, self._shard)
        self._rejects.send(unpacked, {indexes[index]: cause for index, cause in causes.items()})
        if causes:
            log.warning("%d events were rejected, such as for %s", len(causes), next(iter(causes.values())))

    def _too_early(self, events: Events, origins: Origins, first_start: FirstStart) -> Mask:
        """Marks the events from before `--since`. Without one, stops at an event that a replayed file may hold."""
        dated = events.time != 0
        if self._since is not None:
            early: Mask = dated & (events.time < self._since)
            return early
        ends = np.array([first_start.ends.get(number, 0) for number in range(origins.partition.max(initial=0) + 1)])
        old: Mask = dated & (origins.offset < ends[origins.partition])
        if first_start.since is not None:
            return old & (events.time < first_start.since)
        for file in first_start.files:
            if (old & (events.time >= file.earliest) & (events.time <= file.latest)).any():
                after = times.write_time(max(file.latest for file in first_start.files) + 1)
                raise TopicError(
                    f"the topic {self._topic} holds events from the time of {file.name}, which was replayed, so they "
                    f"may count twice. Run `worker --since {after}` to skip what the replayed files cover, "
                    "or `worker --since 0` to accept every event"
                )
        return np.zeros(len(events), bool)

    def _gap(self, partition: int, cause: str) -> None:
        """Stops the worker at a gap in the topic, or only warns of it under `--accept-gap`."""
        message = f"topic {self._topic}, partition {partition}: {cause}"
        if not self._accept_gap:
            raise TopicError(f"{message}. Run `worker --accept-gap` once to go on from the oldest record that it holds")
        log.warning("%s; going on from its oldest record", message)


def _name_of(unpacked: Unpacked, indexes: Sequence[int], index: int) -> str:
    """The unique name of a commit's event. `indexes` says where each of the commit's events is in `unpacked`."""
    return unpacked.name_of(indexes[index])


def _is_recreated(fetch: Fetch, position: Position) -> bool:
    """Whether the fetch has another record at the offset that was applied last."""
    return any(
        record.offset == position.last and checksum_of(record) != position.last_checksum for record in fetch.records
    )
