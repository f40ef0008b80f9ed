"""What a topic holds, and how much of it is not applied yet."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_recs.api.errors import BrokerError
from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options, in_time
from stream_recs.kafka.internals import client_of, never_create_topics
from stream_recs.kafka.positions import Extent, Positions
from stream_recs.kafka.topics import describe_offline, offline_partitions
from stream_recs.store.namespace import Namespace

_STATS_SECONDS = 2


class Progress(NamedTuple):
    applied: dict[int, int]  # each online partition's next offset
    lag: dict[int, int]  # each online partition's records that are not applied
    offline: set[int]


async def extents_of(consumer: AIOKafkaConsumer, settings: Settings, partitions: Sequence[int]) -> dict[int, Extent]:
    wanted = [TopicPartition(settings.events_topic, partition) for partition in partitions]
    async with in_time(settings):
        starts = await consumer.beginning_offsets(wanted)
        ends = await consumer.end_offsets(wanted)
    return {tp.partition: Extent(starts[tp], ends[tp]) for tp in wanted}


def lag_of(settings: Settings, namespace: Namespace) -> dict[str, int]:
    """How many records of each partition are not applied yet. Raises `BrokerError` if any cannot be known."""
    progress = progress_of(settings, namespace)
    if progress.offline:
        raise BrokerError(describe_offline(settings.events_topic, progress.offline))
    return {str(partition): records for partition, records in progress.lag.items()}


def progress_of(settings: Settings, namespace: Namespace) -> Progress:
    with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running an event loop
        extents, offline = thread.submit(asyncio.run, _extents(settings)).result()
    positions = [Positions(shard, settings.events_topic, list(extents)) for shard in namespace.shards]
    applied = {
        partition: min(own[partition].offset if own.first_start else extent.start for own in positions)
        for partition, extent in extents.items()
    }
    lag = {partition: max(extent.end - applied[partition], 0) for partition, extent in extents.items()}
    return Progress(applied, lag, offline)


async def _extents(settings: Settings) -> tuple[dict[int, Extent], set[int]]:
    """What the partitions that have a leader hold, and which have none."""
    topic = settings.events_topic
    consumer = AIOKafkaConsumer(**client_options(settings), isolation_level="read_committed")
    client = client_of(consumer)
    never_create_topics(client)
    try:
        async with in_time(settings, _STATS_SECONDS):
            await consumer.start()
            await client.add_topic(topic)
            offline = offline_partitions(client.cluster, topic)
            online = set(consumer.partitions_for_topic(topic) or ()) - offline
            return await extents_of(consumer, settings, sorted(online)), offline
    finally:
        await consumer.stop()
