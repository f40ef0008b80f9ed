"""Finding and creating topics, and finding their partitions that have no leader."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import (
    IncompatibleBrokerVersion,
    KafkaError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)

from stream_recs.api.errors import BrokerError
from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options, in_time, not_allowed
from stream_recs.kafka.internals import topic_metadata

_MAX_REPLICAS = 3


class Topic(NamedTuple):
    partitions: int
    compacted: bool  # False also where Kafka will not tell
    cluster_id: str | None


class TopicMissing(BrokerError):
    def __init__(self, topic: str) -> None:
        super().__init__(f"the topic {topic} was deleted: create it again")


async def find_topic(
    settings: Settings, topic: str, *, create_with: int | None, seen_in: Collection[str | None] = ()
) -> Topic:
    """Describes a topic, or raises `TopicMissing`.

    A missing one is created if `create_with` gives its partitions, but not in a cluster that it was once `seen_in`.
    """
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with in_time(settings):
            await admin.start()
            cluster = await admin.describe_cluster()
            if cluster.get("cluster_id") in seen_in:
                create_with = None
            # Asking for all topics does not make a broker create this one with its own defaults.
            if create_with and topic not in await admin.list_topics():
                configs = {"cleanup.policy": "delete"}
                if topic == settings.erasures_topic:
                    configs |= {"retention.ms": "-1", "retention.bytes": "-1"}
                await _create(admin, cluster, topic, create_with, configs)
            partitions = await _count_partitions(admin, topic, may_create=bool(create_with))
            return Topic(partitions, await _is_compacted(admin, topic), cluster.get("cluster_id"))
    finally:
        await admin.close()


async def _create(
    admin: AIOKafkaAdminClient, cluster: dict[str, Any], topic: str, partitions: int, configs: dict[str, str]
) -> None:
    brokers = [broker["node_id"] for broker in cluster["brokers"]]
    if cluster["controller_id"] in brokers:
        replicas = min(_MAX_REPLICAS, len(brokers))
        with suppress(KafkaError):  # if it is not allowed, the broker may still create it unasked
            await admin.create_topics([NewTopic(topic, partitions, replicas, topic_configs=configs)])


async def _count_partitions(admin: AIOKafkaAdminClient, topic: str, *, may_create: bool) -> int:
    for _ in range(20):
        found = await topic_metadata(admin, topic, may_create=may_create)
        if not found["error_code"] and found["partitions"]:
            return len(found["partitions"])
        error = for_code(found["error_code"])
        if error is TopicAuthorizationFailedError:
            raise not_allowed("Describe", f"topic {topic}")
        if error is UnknownTopicOrPartitionError and not may_create:
            raise TopicMissing(topic)
        await asyncio.sleep(0.1)
    raise BrokerError(f"the topic {topic} cannot be used or created ({error.__name__}): create it")


async def _is_compacted(admin: AIOKafkaAdminClient, topic: str) -> bool:
    try:
        (reply,) = await admin.describe_configs(
            [ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})]
        )
    except IncompatibleBrokerVersion:
        return False
    entries = reply.resources[0][-1]  # there are no entries without the permission
    return any(name == "cleanup.policy" and "compact" in (value or "") for name, value, *_ in entries)


def offline_partitions(cluster: ClusterMetadata, topic: str) -> set[int]:
    """The partitions that have no leader."""
    every = cluster.partitions_for_topic(topic) or ()
    return set(every).difference(cluster.available_partitions_for_topic(topic) or ())


def describe_offline(topic: str, partitions: Collection[int]) -> str:
    return f"the topic {topic} has no leader for partitions {sorted(partitions)}"
