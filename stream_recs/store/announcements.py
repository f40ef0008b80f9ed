"""Erasures that wait to be written to Kafka, so that a store which is rebuilt from the topic knows of them."""

import secrets

from msgspec import Struct, json

from stream_recs.model.erasures import Erasure
from stream_recs.store.shard import Shard


class Announcement(Struct, frozen=True):
    namespace: str
    keys: list[str]  # of the profiles
    erasure: Erasure


def has_read_a_topic(home: Shard) -> bool:
    return bool(home.sources("kafka:"))


def add(home: Shard, announcement: Announcement) -> None:
    arguments: list[str | bytes] = [json.encode(announcement), secrets.token_hex(8)]
    home.connection.script("first_positions", [home.keys.unannounced], arguments, even_if_full=True)


def waiting(home: Shard) -> dict[str, str]:
    """As JSON, by a name for `remove`."""
    return home.connection.fields(home.keys.unannounced)


def remove(home: Shard, name: str) -> None:
    home.connection.command("HDEL", home.keys.unannounced, name)
