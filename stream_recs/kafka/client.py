"""What every Kafka client here shares: its connection options, its errors, and making sure of a topic."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError, KafkaError, for_code

from stream_recs.errors import BrokerError, SettingsError
from stream_recs.settings import Settings

ANSWER_SECONDS = 5
_MAX_REPLICAS = 3

# Its failures come back as errors that name the cause, so unless logging is set up it need not print them too.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


def client_options(settings: Settings) -> dict[str, Any]:
    if not settings.kafka:
        raise SettingsError("no Kafka is set: give its bootstrap servers in STREAM_RECS_KAFKA or --kafka")
    options: dict[str, Any] = {"bootstrap_servers": list(settings.kafka), "client_id": "stream-recs"}
    if tls := settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file:
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=settings.kafka_ca_file)
            if settings.kafka_cert_file:
                context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
        except OSError as error:
            raise SettingsError(f"cannot load kafka_ca_file, kafka_cert_file or kafka_key_file: {error}") from None
    login = (settings.kafka_sasl, settings.kafka_username, settings.kafka_password)
    if any(login):
        if not all(login):
            raise SettingsError("kafka_sasl, kafka_username and kafka_password are needed together")
        options |= dict(zip(("sasl_mechanism", "sasl_plain_username", "sasl_plain_password"), login, strict=True))
    return options | {"security_protocol": ("SASL_" if any(login) else "") + ("SSL" if tls else "PLAINTEXT")}


@asynccontextmanager
async def in_time(settings: Settings, seconds: float = ANSWER_SECONDS) -> AsyncIterator[None]:
    """Turns silence and the client's errors into a `BrokerError`."""
    name = f"Kafka at {','.join(settings.kafka)}"
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise BrokerError(f"{name} is unreachable: no answer within seconds") from None
    except (KafkaConnectionError, OSError) as error:
        raise BrokerError(f"{name} is unreachable, or refused the TLS or SASL settings") from error
    except KafkaError as error:
        raise BrokerError(f"{name} failed: {error}") from error


async def ensure_topic(settings: Settings, topic: str, partitions: int) -> int:
    """Creates the topic if it is missing and that is allowed. Returns how many partitions it has."""
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with in_time(settings):
            await admin.start()
            # Asking for all topics does not make a broker create this one with its own defaults.
            if topic not in await admin.list_topics():
                cluster = await admin.describe_cluster()
                brokers = [broker["node_id"] for broker in cluster["brokers"]]
                if cluster["controller_id"] in brokers:
                    with suppress(KafkaError):  # if it is not allowed, the broker may still create it unasked
                        await admin.create_topics([NewTopic(topic, partitions, min(_MAX_REPLICAS, len(brokers)))])
            for _ in range(20):
                (found,) = await admin.describe_topics([topic])
                if not found["error_code"] and found["partitions"]:
                    return len(found["partitions"])
                await asyncio.sleep(0.1)
    finally:
        await admin.close()
    raise BrokerError(
        f"the topic {topic} cannot be used or created ({for_code(found['error_code']).__name__}): create it"
    )
