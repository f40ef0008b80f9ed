"""Writes to a topic and waits for every replica in sync, behind a blocking interface."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.errors import CorruptRecordException, KafkaError, TopicAuthorizationFailedError, UnknownError
from aiokafka.partitioner import murmur2

from stream_recs.api.errors import BrokerError
from stream_recs.api.events import Events
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.settings import Settings
from stream_recs.arrays import Counts, Indexes, Integers
from stream_recs.arrays.grouping import numbered
from stream_recs.kafka.client import client_options, in_time, not_allowed
from stream_recs.kafka.internals import never_create_topics
from stream_recs.kafka.topics import describe_offline, find_topic, offline_partitions

_RECORD_BYTES = 128 << 10  # well under the brokers' default limit of 1 MB
_ELECTION_SECONDS = 3
NATIVE = ("stream-recs", b"native")  # a header for records that hold events as they are, which no mapping may touch
FILE_HEADER = "stream-recs-file"  # for those that hold rows of a file: its `LogFile`


class Record(NamedTuple):
    partition: int
    key: bytes | None
    value: bytes


class _PartitionsOffline(BrokerError):
    """Some partitions have no leader. The records of the others were sent."""


class Producer:
    """Writes to one topic, for one thread at a time. It connects when first used, and again after any failure.

    Events are sent with no key. A compacted topic would keep only the last record of each key, and a broker refuses
    it records with none, so nothing is lost even where we may not ask whether the topic is compacted.
    """

    def __init__(self, settings: Settings, topic: str, partitions: int) -> None:
        self._settings = settings
        self._topic = topic
        self._partitions_if_new = partitions
        self._options = client_options(settings)
        self._thread = ThreadPoolExecutor(1, "kafka")  # its own, since the caller's may be running an event loop
        self._runner = asyncio.Runner()
        self._client: AIOKafkaProducer | None = None
        self._partitions = 0
        self._holds_events = topic == settings.events_topic
        self._seen_in: set[str | None] = set()  # the clusters where a missing topic is one that was deleted
        self._offline: set[int] = set()  # partitions that have been waited for in vain

    def connect(self) -> None:
        if not self._partitions:
            try:
                self._thread.submit(self._runner.run, self._connect()).result()
            except BrokerError:
                self.close()
                raise

    def close(self) -> None:
        """Disconnects and drops what is unsent, which could otherwise be delivered after the caller's retry."""

        def hang_up() -> None:
            if self._client:
                self._runner.run(self._hang_up(self._client))
            self._runner.close()

        self._thread.submit(hang_up).result()
        self._runner = asyncio.Runner()
        self._client = None
        self._partitions = 0

    def dry_run(self, rows: Events) -> dict[int, str]:
        """Finds no fault. It is the worker that rejects the rows that it cannot tell from stored events."""
        return {}

    def send_events(self, events: Events) -> Outcomes:
        """Packs the events of each partition as NDJSON. A user's partition is the one that their id as a key gets."""
        outcome = np.full(len(events), Outcome.UNSENT)
        try:
            self.connect()
        except BrokerError as error:
            return Outcomes(outcome, {}, error)
        users, user_of_event = numbered(events.user)
        partition = np.fromiter(map(_hash, users), np.int64, len(users))[user_of_event] % self._partitions
        lines = encode_lines(events)
        packs = list(_packs(partition, np.fromiter(map(len, lines), np.int64, len(lines))))
        records = []
        for pack in packs:
            value = b"\n".join([lines[index] for index in pack.tolist()])
            records.append(Record(int(partition[pack[0]]), None, value))
        headers = [NATIVE]
        if events.file[0]:
            headers.append((FILE_HEADER, msgspec.json.encode(events.file[0])))
        sent = self.send(records, headers)
        for pack, result in zip(packs, sent.outcome, strict=True):
            outcome[pack] = result
        return Outcomes(outcome, {}, sent.failure)

    def send(self, records: Sequence[Record], headers: Sequence[tuple[str, bytes]] = ()) -> Outcomes:
        outcome = np.full(len(records), Outcome.UNSENT)
        try:
            self.connect()
            self._thread.submit(self._runner.run, self._send(records, list(headers), outcome)).result()
        except _PartitionsOffline as error:
            return Outcomes(outcome, {}, error)
        except BrokerError as error:
            self.close()
            return Outcomes(outcome, {}, self._explained(error))
        return Outcomes(outcome, {})

    async def _connect(self) -> None:
        topic = await find_topic(
            self._settings, self._topic, create_with=self._partitions_if_new, seen_in=self._seen_in
        )
        if self._holds_events:
            self._seen_in.add(topic.cluster_id)
            if topic.compacted:
                raise _compacted(self._topic, "is compacted")
        self._client = AIOKafkaProducer(
            **self._options, enable_idempotence=True, compression_type="lz4", max_batch_size=2 * _RECORD_BYTES
        )
        never_create_topics(self._client.client)
        async with in_time(self._settings):
            await self._client.start()
            await self._client.partitions_for(self._topic)
        self._partitions = topic.partitions

    async def _send(self, records: Sequence[Record], headers: list[tuple[str, bytes]], outcome: Integers) -> None:
        """Sends the records, and fills in each one's `outcome` even if it raises."""
        assert self._client
        partitions = [record.partition % self._partitions for record in records]
        async with in_time(self._settings):
            offline = await self._offline_among(set(partitions))
        indexes = [index for index, partition in enumerate(partitions) if partition not in offline]
        receipts: list[asyncio.Future[object]] = []
        try:
            for index in indexes:
                record = records[index]
                async with in_time(self._settings):
                    receipts.append(
                        await self._client.send(
                            self._topic, record.value, record.key, partitions[index], headers=headers
                        )
                    )
            for receipt in receipts:
                async with in_time(self._settings):
                    await receipt
        finally:
            arrived = [one.done() and not one.cancelled() and not one.exception() for one in receipts]
            outcome[indexes[: len(receipts)]] = np.where(arrived, Outcome.ACCEPTED, Outcome.IN_DOUBT)
        if offline:
            raise _PartitionsOffline(describe_offline(self._topic, offline))

    async def _offline_among(self, partitions: set[int]) -> set[int]:
        """The partitions with no leader. Each is waited for once, so a lasting fault does not delay every batch."""
        assert self._client
        client = self._client.client
        deadline = time.monotonic() + _ELECTION_SECONDS
        offline = offline_partitions(client.cluster, self._topic)
        while offline & partitions:
            await client.force_metadata_update()
            offline = offline_partitions(client.cluster, self._topic)
            if offline <= self._offline or time.monotonic() > deadline:
                self._offline = offline
                break
        self._offline &= offline
        return offline & partitions

    def _explained(self, error: BrokerError) -> BrokerError:
        """Puts a broker's refusal of records in words for the operator."""
        if isinstance(error.__cause__, TopicAuthorizationFailedError):
            return not_allowed("Write", f"topic {self._topic}")
        # The client has no name for INVALID_RECORD, which brokers before 2.4 called a corrupt record.
        if self._holds_events and isinstance(error.__cause__, UnknownError | CorruptRecordException):
            return _compacted(self._topic, "refused the records, most likely because it is compacted")
        return error

    @staticmethod
    async def _hang_up(client: AIOKafkaProducer) -> None:
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(client.stop(), 0.2)
        await client.client.close()


def _compacted(topic: str, finding: str) -> BrokerError:
    return BrokerError(
        f"the topic {topic} {finding}, and compaction would discard events before they are counted: "
        "set its cleanup.policy to delete, or use another topic"
    )


@lru_cache(maxsize=100_000)
def _hash(user: str) -> int:
    return int(murmur2(user.encode())) & 0x7FFF_FFFF


def _packs(partition: Integers, sizes: Counts) -> Iterator[Indexes]:
    """Groups events into records of one partition and about `_RECORD_BYTES`. Gives each record's indexes, in order."""
    for number in np.unique(partition):
        indexes = np.flatnonzero(partition == number)
        record_of_event = np.cumsum(sizes[indexes]) // _RECORD_BYTES
        yield from np.split(indexes, 1 + np.flatnonzero(np.diff(record_of_event)))
