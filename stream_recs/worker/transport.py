"""Faust's Kafka transport, changed in three ways.

It reads from the offsets stored in Redis, it reads committed records only, and it hands the agent a partition's whole
fetch as one message: Faust spends about a tenth of a millisecond on each message, whatever it holds.

The only private parts of Faust that the package uses are the two methods overridden here, `_new_consumer_thread` and
`_create_worker_consumer`. Check them before allowing a newer Faust in pyproject.toml.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, AppT

from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options
from stream_recs.kafka.internals import client_of, never_create_topics
from stream_recs.kafka.topics import offline_partitions
from stream_recs.worker.intake import Fetch
from stream_recs.worker.watching import watch

_FETCH_WAIT_MS = 50  # a partition that has just delivered waits out the fetch in flight for the others
_RECORDS_PER_FETCH = 10_000
_RECHECK_SECONDS = 10  # after this much quiet, in which the topic or the store may have been replaced
_COMMIT_SECONDS = 1

# For subclasses of Faust's services. By default they log under their module's name, and so at the worker's level.
FAUST_LOGGER = logging.getLogger("faust")


@dataclass
class Steering:
    """What the worker tells the consumer's thread."""

    settings: Settings
    # Gives the offsets to read some partitions from, or nothing if that cannot be known yet.
    starts: Callable[[AIOKafkaConsumer, Sequence[int]], Awaitable[Mapping[int, int]]]
    applied: Callable[[], Mapping[int, int]]  # gives each partition's next offset to apply
    report: Callable[[str | None], None]  # is told what is wrong with the topic, or None
    fail: Callable[[Exception], None]  # ends the worker
    rewind: set[int] = field(default_factory=set)  # partitions to read again from their stored offsets


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    """The thread in which Faust runs aiokafka's consumer."""

    logger = FAUST_LOGGER

    def __post_init__(self) -> None:
        super().__post_init__()
        self.steering = cast(Transport, self.transport).steering
        # Where each partition's next fetch starts. A new, empty dict makes the fetch in flight void.
        self._next_offsets: dict[int, int] = {}
        self._last_heard = 0.0
        self._last_commit = 0.0
        self._committing: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        session_ms = int(self.steering.settings.kafka_session_seconds * 1000)
        self.kafka = AIOKafkaConsumer(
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
        never_create_topics(client_of(self.kafka))
        return self.kafka

    async def on_start(self) -> None:
        await super().on_start()
        self._watching = asyncio.create_task(self._watch())

    async def on_thread_stop(self) -> None:
        if self._watching:
            self._watching.cancel()
        await super().on_thread_stop()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._forget_offsets()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._forget_offsets()
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Does nothing: the offsets come from the store, and not from the group."""
        return {}

    async def getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Faust's call for the next records. Each partition with news gets one, whose value is a `Fetch`."""
        active = [TopicPartition(*tp) for tp in active_partitions or ()]
        fetches = await self.call_thread(self._fetch, active, timeout)
        topic = self.steering.settings.events_topic
        return {TP(topic, fetch.partition): [_as_record(topic, fetch)] for fetch in fetches}

    async def _fetch(self, active: Sequence[TopicPartition], timeout: float) -> list[Fetch]:
        """Seeks the partitions that need it to their stored offsets, and reads on from there."""
        if time.monotonic() - self._last_heard > _RECHECK_SECONDS:
            self._forget_offsets()
            self._last_heard = time.monotonic()
        starts = self._next_offsets
        assigned = {tp.partition: tp for tp in self.kafka.assignment()}
        while self.steering.rewind:
            starts.pop(self.steering.rewind.pop(), None)
        offline = offline_partitions(client_of(self.kafka).cluster, self.steering.settings.events_topic)
        to_seek = sorted(assigned.keys() - starts.keys() - offline)
        if to_seek:
            stored = await self.steering.starts(self.kafka, to_seek)
            if not stored or starts is not self._next_offsets:
                return []
            for partition, offset in stored.items():
                self.kafka.seek(assigned[partition], offset)
            starts.update(stored)
        self._commit_to_group(assigned)

        records = await self._poll(active, timeout)
        if records is None or starts is not self._next_offsets or not self.consumer.flow_active:
            self._forget_offsets()
            return []
        fetches = []
        for partition, tp in assigned.items():
            if partition not in starts:  # it was offline
                continue
            # The position also passes transaction markers, which are not records.
            end = await self.kafka.position(tp)
            if end != starts[partition]:
                fetches.append(Fetch(partition, starts[partition], end, records.get(tp, [])))
                starts[partition] = end
                self._last_heard = time.monotonic()
        return fetches

    async def _poll(
        self, active: Sequence[TopicPartition], timeout: float
    ) -> Mapping[TopicPartition, list[ConsumerRecord]] | None:
        """The next records, or None if the partitions must be sought again."""
        if not self.consumer.flow_active:
            return None
        try:
            records: dict[TopicPartition, list[ConsumerRecord]]
            records = await self.kafka.getmany(*active, timeout_ms=timeout * 1000)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError):
            return None
        except KafkaError as error:
            if not error.retriable:
                self.steering.fail(error)
            return None
        return records

    def _forget_offsets(self) -> None:
        self._next_offsets = {}

    def _commit_to_group(self, assigned: Mapping[int, TopicPartition]) -> None:
        """Copies the applied offsets to the group now and then, only so that Kafka's own tools show the lag."""

        async def commit() -> None:
            applied = self.steering.applied()
            offsets = {tp: applied[partition] for partition, tp in assigned.items() if partition in applied}
            if offsets:
                with suppress(KafkaError):
                    await self.kafka.commit(offsets)

        is_idle = not self._committing or self._committing.done()
        if is_idle and time.monotonic() - self._last_commit > _COMMIT_SECONDS:
            self._last_commit = time.monotonic()
            self._committing = asyncio.create_task(commit())

    async def _watch(self) -> None:
        try:
            await watch(self.kafka, self.steering.settings.events_topic, self.steering.report)
        except Exception as error:
            self.steering.fail(error)


def _as_record(topic: str, fetch: Fetch) -> ConsumerRecord:
    """A fetch in the form of one record, which Faust passes to the agent."""
    return ConsumerRecord(
        topic=topic,
        partition=fetch.partition,
        offset=0,  # Faust drops a record whose offset is below the last one's, as it would be after a rewind
        timestamp=int(time.time() * 1000),
        timestamp_type=0,
        key=None,
        value=fetch,
        checksum=None,
        serialized_key_size=0,
        serialized_value_size=0,
        headers=(),
    )


class _Consumer(driver.Consumer):
    logger = FAUST_LOGGER

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Does nothing: a full queue holds the fetcher back. Faust would also pause it, for a second at a time."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Does nothing: Faust's warnings about stalls go by acknowledgements, which are not used here."""


class Transport(driver.Transport):
    Consumer = _Consumer

    def __init__(self, app: AppT, steering: Steering) -> None:
        super().__init__(app.conf.broker_consumer, app)
        self.steering = steering
