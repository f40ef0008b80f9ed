"""Finding and creating topics, and keeping a client from creating one by accident."""

import asyncio
import random
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.client import AIOKafkaClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import (
    IncompatibleBrokerVersion,
    KafkaError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.metadata import MetadataRequest

from stream_recs.api.errors import BrokerError
from stream_recs.api.settings import Settings
from stream_recs.kafka.client import client_options, in_time, not_allowed

_MAX_REPLICAS = 3
_METADATA_PAUSE_SECONDS = 0.1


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
                kept = {"retention.ms": "-1", "retention.bytes": "-1"} if topic == settings.erasures_topic else {}
                await _create(admin, cluster, topic, create_with, {"cleanup.policy": "delete"} | kept)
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
        reply = await admin._send_request(MetadataRequest([topic], allow_auto_topic_creation=may_create))
        (found,) = reply.to_object()["topics"]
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
    ((*_, entries),) = reply.resources  # there are no entries without the permission
    return any(name == "cleanup.policy" and "compact" in (value or "") for name, value, *_ in entries)


def offline_partitions(cluster: ClusterMetadata, topic: str) -> set[int]:
    """The partitions that have no leader."""
    every = cluster.partitions_for_topic(topic) or ()
    return set(every).difference(cluster.available_partitions_for_topic(topic) or ())


def describe_offline(topic: str, partitions: Collection[int]) -> str:
    return f"the topic {topic} has no leader for partitions {sorted(partitions)}"


def never_create_topics(client: AIOKafkaClient) -> None:
    """Replaces the client's refresh of metadata, which tells brokers to create any missing topic, and has no option."""
    last_refresh = 0.0

    async def refresh(cluster: ClusterMetadata, topics: Collection[str] | None) -> bool:
        nonlocal last_refresh
        # While a partition has no leader, the client asks again as soon as it is answered.
        await asyncio.sleep(last_refresh + _METADATA_PAUSE_SECONDS - time.monotonic())
        last_refresh = time.monotonic()
        request = MetadataRequest(list(topics) if topics else None, allow_auto_topic_creation=False)
        brokers = list(client.cluster.brokers())
        random.shuffle(brokers)
        for broker in brokers:
            with suppress(KafkaError):
                reply = await client.send(broker.nodeId, request)
                if reply.brokers:
                    cluster.update_metadata(reply)
                    return True
        return False

    client._metadata_update = refresh
