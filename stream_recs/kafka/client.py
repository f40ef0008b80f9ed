"""What every Kafka client here shares: its connection options and its errors."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.errors import KafkaConnectionError, KafkaError

from stream_recs.api.errors import BrokerError, SettingsError
from stream_recs.api.settings import Settings
from stream_recs.kafka.oauth import tokens_for

ANSWER_SECONDS = 5

# aiokafka's failures reach us as errors, so it need not also print them where logging is not set up.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


def client_options(settings: Settings) -> dict[str, Any]:
    if not settings.kafka:
        raise SettingsError("no Kafka is set: give its bootstrap servers in STREAM_RECS_KAFKA or --kafka")
    options: dict[str, Any] = {"bootstrap_servers": list(settings.kafka), "client_id": "stream-recs"}
    tls = settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file
    if tls:
        try:
            context = ssl.create_default_context(cafile=settings.kafka_ca_file)
            if settings.kafka_cert_file:
                context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
        except OSError as error:
            raise SettingsError(f"cannot load kafka_ca_file, kafka_cert_file or kafka_key_file: {error}") from None
        options["ssl_context"] = context
    login = _login_options(settings)
    protocol = "SSL" if tls else "PLAINTEXT"
    return options | login | {"security_protocol": f"SASL_{protocol}" if login else protocol}


def _login_options(settings: Settings) -> dict[str, Any]:
    if settings.kafka_sasl == "OAUTHBEARER":
        _check_token_source(settings)
        return {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": tokens_for(settings)}
    for name in ("kafka_token_url", "kafka_token_scope", "kafka_token_file", "kafka_sasl_extensions"):
        if getattr(settings, name):
            raise SettingsError(f"{name} needs kafka_sasl to be OAUTHBEARER")
    login = {
        "sasl_mechanism": settings.kafka_sasl,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }
    if not any(login.values()):
        return {}
    if not all(login.values()):
        raise SettingsError("kafka_sasl, kafka_username and kafka_password are needed together")
    return login


def _check_token_source(settings: Settings) -> None:
    endpoint = (settings.kafka_token_url, settings.kafka_username, settings.kafka_password)
    file_alone = settings.kafka_token_file and not any(endpoint) and not settings.kafka_token_scope
    endpoint_alone = all(endpoint) and not settings.kafka_token_file
    if not (file_alone or endpoint_alone):
        raise SettingsError(
            "OAUTHBEARER needs either kafka_token_url with kafka_username and kafka_password, or kafka_token_file alone"
        )


@asynccontextmanager
async def in_time(settings: Settings, seconds: float = ANSWER_SECONDS) -> AsyncIterator[None]:
    """Turns silence and the client's errors into a `BrokerError`."""
    name = f"Kafka at {','.join(settings.kafka)}"
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise _no_token(settings) or BrokerError(f"{name} is unreachable: no answer within seconds") from None
    except (KafkaConnectionError, OSError) as error:
        refused = BrokerError(f"{name} is unreachable, or refused the TLS or SASL settings")
        raise _no_token(settings) or refused from error
    except KafkaError as error:
        raise BrokerError(f"{name} failed: {error}") from error


def _no_token(settings: Settings) -> BrokerError | None:
    tokens = tokens_for(settings)
    return BrokerError(f"there is no token for Kafka: {tokens.failure}") if tokens and tokens.failure else None


def not_allowed(operation: str, resource: str) -> BrokerError:
    return BrokerError(f"Kafka refuses access: give this client the {operation} permission on the {resource}")
