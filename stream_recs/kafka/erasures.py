"""The topic `<topic>.erased`, which keeps every erasure for good. Without it, the events' topic could undo one."""

import logging
from contextlib import closing

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options, in_time
from stream_recs.kafka.producer import Producer, Record
from stream_recs.kafka.topics import TopicMissing, find_topic
from stream_recs.store import announcements
from stream_recs.store.announcements import Announcement
from stream_recs.store.namespace import Namespace

log = logging.getLogger("stream_recs.worker")


def announce_erasures(settings: Settings, namespace: Namespace) -> None:
    """Moves the erasures that wait in the store to the topic. One that is written twice does no harm."""
    waiting = announcements.waiting(namespace.home)
    if not waiting:
        return
    records = [Record(0, name.encode(), text.encode()) for name, text in waiting.items()]
    with closing(Producer(settings, settings.erasures_topic, 1)) as producer:
        failure = producer.send(records).failure
    if failure:
        raise failure
    for name in waiting:
        announcements.remove(namespace.home, name)


async def announced_erasures(settings: Settings) -> list[Announcement]:
    try:
        topic = await find_topic(settings, settings.erasures_topic, create_with=None)
    except TopicMissing:
        return []
    partitions = [TopicPartition(settings.erasures_topic, number) for number in range(topic.partitions)]
    consumer = AIOKafkaConsumer(
        **client_options(settings), auto_offset_reset="earliest", isolation_level="read_committed"
    )
    found = []
    try:
        async with in_time(settings):
            await consumer.start()
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
        for partition in partitions:
            found += await _read_up_to(settings, consumer, partition, ends[partition])
    finally:
        await consumer.stop()
    return found


async def _read_up_to(
    settings: Settings, consumer: AIOKafkaConsumer, partition: TopicPartition, end: int
) -> list[Announcement]:
    found: list[Announcement] = []
    while True:
        async with in_time(settings):
            if await consumer.position(partition) >= end:
                return found
            records = (await consumer.getmany(partition, timeout_ms=1000)).get(partition, [])
        for record in records:
            try:
                found.append(msgspec.json.decode(record.value or b"", type=Announcement))
            except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
                log.warning("topic %s, offset %d: the record is no erasure", partition.topic, record.offset)
