"""Where a topic stands in the store. Redis, not the consumer group, is the truth about what was applied."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec
from aiokafka import ConsumerRecord

from stream_recs.store.commits import Move
from stream_recs.store.shard import Shard
from stream_recs.store.sources import files_of_format_1


class Position(msgspec.Struct, frozen=True):
    """A partition's next offset, and the last record before it, by which a recreated topic is noticed."""

    offset: int = 0
    last: int | None = None
    last_checksum: int = msgspec.field(default=0, name="last_print")


class Offsets(NamedTuple):
    """A range of offsets in one partition, with both ends included."""

    partition: int
    first: int
    last: int


class Extent(NamedTuple):
    """The offsets that a partition holds."""

    start: int
    end: int


class Replayed(NamedTuple):
    """A file that was replayed into format 1, and the times that it covers."""

    name: str
    earliest: int
    latest: int


class FirstStart(msgspec.Struct, frozen=True):
    """The topic's ends and the replayed files, as of the first worker's start.

    Only the records before those ends can repeat the rows of a file in format 1.
    """

    ends: dict[int, int]
    files: list[Replayed]
    since: int | None = None
    skipped: list[Offsets] = []
    offline: list[int] = []  # partitions that had no leader then, and have not been seen since
    restore: str = ""  # the store's last restore, as of the last time that it took the topic's erasures


def checksum_of(record: ConsumerRecord) -> int:
    return crc32(record.value or b"", (record.timestamp or 0) & 0xFFFF_FFFF)


class Positions:
    """The stored positions of some partitions as of one moment, and the moves that change them."""

    def __init__(self, shard: Shard, topic: str, partitions: Sequence[int]) -> None:
        self._shard = shard
        self._source = f"kafka:{topic}"
        sources = [self._source, *(f"{self._source}:{partition}" for partition in partitions)]
        self._stored = dict(zip(sources, shard.positions(sources), strict=True))
        self._changed: dict[str, str] = {}
        self._partitions = partitions

    def __getitem__(self, partition: int) -> Position:
        return msgspec.json.decode(self._get(f"{self._source}:{partition}") or "{}", type=Position)

    def __setitem__(self, partition: int, position: Position) -> None:
        self._changed[f"{self._source}:{partition}"] = msgspec.json.encode(position).decode()

    @property
    def first_start(self) -> FirstStart | None:
        return msgspec.json.decode(self._get(self._source) or "null", type=FirstStart | None)

    @first_start.setter
    def first_start(self, first_start: FirstStart) -> None:
        self._changed[self._source] = msgspec.json.encode(first_start).decode()

    def begin(self, extents: Mapping[int, Extent]) -> FirstStart:
        """Starts from the oldest record of every partition, whatever the group has committed."""
        files = [
            Replayed(file.name, file.earliest, file.latest)
            for file in files_of_format_1(self._shard).values()
            if file.earliest is not None and file.latest is not None
        ]
        for partition, extent in extents.items():
            self[partition] = Position(extent.start)
        first_start = FirstStart({number: extent.end for number, extent in extents.items()}, files)
        self.first_start = first_start
        return msgspec.structs.replace(first_start, offline=sorted(set(self._partitions) - set(extents)))

    def begin_late(self, first_start: FirstStart, extents: Mapping[int, Extent]) -> FirstStart:
        """Starts the partitions that were offline at the first start, and are back, from their oldest records."""
        back = [partition for partition in first_start.offline if partition in extents]
        for partition in back:
            self[partition] = Position(extents[partition].start)
        ends = first_start.ends | {partition: extents[partition].end for partition in back}
        offline = [partition for partition in first_start.offline if partition not in back]
        return msgspec.structs.replace(first_start, ends=ends, offline=offline)

    def take_moves(self) -> list[Move]:
        """The changes since the last call, for the next commit."""
        moves = [Move(source, self._stored[source], after) for source, after in self._changed.items()]
        self._stored = self._stored | self._changed
        self._changed = {}
        return [move for move in moves if move.before != move.after]

    def _get(self, source: str) -> str:
        return self._changed.get(source) or self._stored[source]
