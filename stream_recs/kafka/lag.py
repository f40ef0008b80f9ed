"""What a topic holds, and how much of it is not applied yet."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_recs.kafka.client import client_options, in_time
from stream_recs.kafka.positions import Extent, Positions
from stream_recs.settings import Settings
from stream_recs.store.namespace import Namespace

_STATS_SECONDS = 2


async def extents_of(consumer: AIOKafkaConsumer, settings: Settings, partitions: Sequence[int]) -> dict[int, Extent]:
    wanted = [TopicPartition(settings.events_topic, partition) for partition in partitions]
    async with in_time(settings):
        starts, ends = await consumer.beginning_offsets(wanted), await consumer.end_offsets(wanted)
    return {tp.partition: Extent(starts[tp], ends[tp]) for tp in wanted}


def lag_of(settings: Settings, namespace: Namespace) -> dict[str, int]:
    with ThreadPoolExecutor(1) as thread:  # the caller's may be running an event loop
        extents = thread.submit(asyncio.run, _extents(settings)).result()
    positions = [Positions(shard, settings.events_topic, list(extents)) for shard in namespace.shards]
    return {
        str(partition): max(end - min(own[partition].offset if own.first_start else start for own in positions), 0)
        for partition, (start, end) in extents.items()
    }


async def _extents(settings: Settings) -> dict[int, Extent]:
    consumer = AIOKafkaConsumer(**client_options(settings), isolation_level="read_committed")
    try:
        async with in_time(settings, _STATS_SECONDS):
            await consumer.start()
            cluster = await consumer._client.fetch_all_metadata()  # to name the topic could create it
            if not (partitions := cluster.partitions_for_topic(settings.events_topic)):
                return {}
            return await extents_of(consumer, settings, sorted(partitions))
    finally:
        await consumer.stop()
