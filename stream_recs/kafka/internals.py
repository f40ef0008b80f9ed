"""Every use of aiokafka's private parts. Check these before allowing a newer aiokafka in pyproject.toml."""

import asyncio
import random
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

_METADATA_PAUSE_SECONDS = 0.1


def client_of(consumer: AIOKafkaConsumer) -> AIOKafkaClient:
    """The consumer's client, which holds the cluster's metadata. Only a producer's is public."""
    return consumer._client


def raise_group_error(consumer: AIOKafkaConsumer) -> None:
    """Raises the error at which the group's coordinator has stopped, if any, and lets the coordinator go on.

    Fetching does the same, but Faust does not fetch while the consumer has no partitions.
    """
    consumer._coordinator.check_errors()


async def topic_metadata(admin: AIOKafkaAdminClient, topic: str, *, may_create: bool) -> dict[str, Any]:
    """A topic's `error_code` and `partitions`. The public `describe_topics` always lets a broker create the topic."""
    reply = await admin._send_request(MetadataRequest([topic], allow_auto_topic_creation=may_create))
    metadata: dict[str, Any] = reply.to_object()["topics"][0]
    return metadata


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
