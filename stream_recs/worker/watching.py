"""Watches a consumer for the troubles that it would otherwise sit through in silence."""

import asyncio
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAuthorizationFailedError

from stream_recs.api.errors import BrokerError
from stream_recs.api.settings import Settings
from stream_recs.kafka.client import not_allowed
from stream_recs.kafka.internals import client_of, raise_group_error
from stream_recs.kafka.topics import TopicMissing, describe_offline, offline_partitions

_WATCH_SECONDS = 0.5


async def watch(consumer: AIOKafkaConsumer, topic: str, report: Callable[[str | None], None]) -> None:
    """Reports what is wrong with the topic, or None, twice a second. Raises a `KafkaError` that waiting cannot cure."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        try:
            raise_group_error(consumer)
        except KafkaError as error:
            if not error.retriable:
                raise
        if consumer.subscription():
            report(await _trouble_with(consumer, topic))


async def _trouble_with(consumer: AIOKafkaConsumer, topic: str) -> str | None:
    client = client_of(consumer)
    if not consumer.partitions_for_topic(topic) or offline_partitions(client.cluster, topic):
        await client.force_metadata_update()
    if topic in client.cluster.unauthorized_topics:
        raise TopicAuthorizationFailedError(topic)
    if not consumer.partitions_for_topic(topic):
        return str(TopicMissing(topic))
    offline = offline_partitions(client.cluster, topic)
    return describe_offline(topic, offline) if offline else None


def explain(error: Exception, settings: Settings) -> BrokerError:
    """Why a worker cannot read, in words for its operator."""
    if isinstance(error, GroupAuthorizationFailedError):
        return not_allowed("Read", f"group {settings.consumer_group}")
    if isinstance(error, TopicAuthorizationFailedError):
        return not_allowed("Read", f"topic {settings.events_topic}")
    return BrokerError(f"reading the topic failed: {error!r}")
