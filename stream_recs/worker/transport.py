"""Faust's Kafka transport, changed in three ways.

It reads from the offsets stored in Redis, it reads committed records only, and it hands the agent a partition's whole
fetch as one message: Faust spends about a tenth of a millisecond on each message, whatever it holds.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options
from stream_recs.kafka.topics import never_create_topics, offline_partitions
from stream_recs.worker.intake import Fetch
from stream_recs.worker.watching import watch

_FETCH_WAIT_MS = 50  # a partition that has just delivered waits out the fetch in flight for the others
_RECORDS_PER_FETCH = 10_000
_RECHECK_SECONDS = 10  # after this much quiet, in which the topic or the store may have been replaced
_REPORT_SECONDS = 1


@dataclass
class Steering:
    """What the worker tells the consumer's thread."""

    settings: Settings
    # Gives the offsets to read some partitions from, or nothing if that cannot be known yet.
    starts: Callable[[AIOKafkaConsumer, Sequence[int]], Awaitable[Mapping[int, int]]]
    applied: Callable[[], Mapping[int, int]]
    report: Callable[[str | None], None]  # is told what is wrong with the topic, or None
    fail: Callable[[Exception], None]
    rewind: set[int] = field(default_factory=set)


class _Thread(driver.AIOKafkaConsumerThread):
    steering: Steering

    def __post_init__(self) -> None:
        super().__post_init__()
        self._next: dict[int, int] = {}  # where each partition's next fetch starts; empty after a rebalance
        self._heard = self._reported = 0.0
        self._reporting: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None

    async def on_start(self) -> None:
        await super().on_start()
        self._watching = asyncio.create_task(self._watch())

    async def on_thread_stop(self) -> None:
        if self._watching:
            self._watching.cancel()
        await super().on_thread_stop()

    async def _watch(self) -> None:
        try:
            await watch(self._ensure_consumer(), self.steering.settings.events_topic, self.steering.report)
        except Exception as error:
            self.steering.fail(error)

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        session_ms = int(self.steering.settings.kafka_session_seconds * 1000)
        consumer = AIOKafkaConsumer(
            **client_options(self.steering.settings),
            group_id=self.app.conf.id,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=_FETCH_WAIT_MS,
            max_poll_records=_RECORDS_PER_FETCH,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 6, 1000),
            metadata_max_age_ms=30_000,
        )
        never_create_topics(consumer._client)
        return consumer

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._next = {}
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._next = {}
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return {}

    async def _fetch_records(
        self,
        consumer: AIOKafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Any:
        if time.monotonic() - self._heard > _RECHECK_SECONDS:
            self._next = {}
            self._heard = time.monotonic()
        starts = self._next
        partitions = {tp.partition: tp for tp in consumer.assignment()}
        while self.steering.rewind:
            starts.pop(self.steering.rewind.pop(), None)
        offline = offline_partitions(consumer._client.cluster, self.steering.settings.events_topic)
        unplaced = sorted(partitions.keys() - starts.keys() - offline)
        if unplaced:
            found = await self.steering.starts(consumer, unplaced)
            if not found or starts is not self._next:
                return {}
            for partition, offset in found.items():
                consumer.seek(partitions[partition], offset)
            starts.update(found)
        self._report(consumer, partitions)

        try:
            fetched = await super()._fetch_records(consumer, active_partitions, timeout, max_records)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError):
            self._next = {}
        except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
            self.steering.fail(error)
            self._next = {}
        if starts is not self._next or not self.consumer.flow_active:
            self._next = {}
            return {}
        fetches = {}
        for partition, tp in partitions.items():
            if partition not in starts:  # it was offline
                continue
            # The position also passes transaction markers, which are not records.
            end = await consumer.position(tp)
            if end != starts[partition]:
                fetches[tp] = [Fetch(partition, starts[partition], end, fetched.get(tp, []))]
                starts[partition] = end
                self._heard = time.monotonic()
        return fetches

    def _report(self, consumer: AIOKafkaConsumer, partitions: Mapping[int, TopicPartition]) -> None:
        """Copies the applied offsets to the group, only so that Kafka's own tools show the lag."""

        async def commit() -> None:
            applied = self.steering.applied()
            offsets = {tp: applied[number] for number, tp in partitions.items() if number in applied}
            if offsets:
                with suppress(KafkaError):
                    await consumer.commit(offsets)

        if time.monotonic() - self._reported > _REPORT_SECONDS and (not self._reporting or self._reporting.done()):
            self._reported = time.monotonic()
            self._reporting = asyncio.create_task(commit())


def transport_for(steering: Steering) -> type[driver.Transport]:
    class Thread(_Thread):
        pass

    Thread.steering = steering

    class Consumer(driver.Consumer):
        def _new_consumer_thread(self) -> _Thread:
            return Thread(self, loop=self.loop, beacon=self.beacon)

        def _to_message(self, tp: TP, record: Fetch) -> ConsumerMessage:
            self._read_offset[tp] = None  # or Faust would drop what is read again after a rewind
            value: Any = record
            return ConsumerMessage(
                tp.topic, tp.partition, record.start, time.time(), 0, None, None, value, None, 0, 0, tp,
                generation_id=self.app.consumer_generation_id,
            )  # fmt: skip

        def on_buffer_full(self, tp: TP) -> None:
            """A full queue holds the fetcher back by itself. Faust would also pause it, for a second at a time."""

        def verify_event_path(self, now: float, tp: TP) -> None:
            """Faust's warnings about stalls go by acknowledgements, which are not used here."""

    return type("Transport", (driver.Transport,), {"Consumer": Consumer})
