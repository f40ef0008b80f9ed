"""Emptying a namespace, for a restore or for good. Until that ends, every other process is refused."""

import secrets
from collections.abc import Mapping
from itertools import chain

from msgspec import json

from stream_recs.model.erasures import Erasure
from stream_recs.store.connection.client import MOST_ARGUMENTS
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.shard import Shard

_KEYS_PER_CALL = 2000
_ERASURES_PER_CALL = (MOST_ARGUMENTS - 2) // 2


def claimed(namespace: Namespace, new_shards: int | None = None) -> Namespace:
    """The namespace, for this process alone. Its data is still whole."""
    own = Namespace(namespace.connection, namespace.name, new_shards, secrets.token_hex(8))
    for shard in own.shards:
        shard.state(whatever_is_under_way=True)  # an unknown format is left untouched
        own.connection.script("claim", [shard.keys.meta], [own.replacing], even_if_full=True)
    return own


def emptied(own: Namespace) -> Namespace:
    """Deletes all but the kept erasures, and lays the shards out anew."""
    connection = own.connection
    layout = own.proposed_layout()
    for shard in reversed(own.shards):  # the first knows of the others
        # The state goes first, which stops any process that is still compacting or rebuilding.
        connection.script("claim", [shard.keys.meta], [own.replacing, shard.layout], even_if_full=True)
        keys = list(connection.scan(shard.keys.prefix + "*", beside=shard.keys.meta))
        for at in range(0, len(keys), _KEYS_PER_CALL):
            connection.command("UNLINK", *keys[at : at + _KEYS_PER_CALL])
        if shard.index:
            connection.command("UNLINK", shard.keys.meta)
    if layout != own.home.layout:
        connection.script("claim", [own.home.keys.meta], [own.replacing, layout], even_if_full=True)
    new = Namespace(connection, own.name, replacing=own.replacing)
    for shard in new.shards[1:]:
        connection.script("claim", [shard.keys.meta], [own.replacing, layout], even_if_full=True)
    return new


def release(own: Namespace) -> None:
    """Opens a claimed namespace to other processes again."""
    for shard in reversed(own.shards):
        own.connection.command("HDEL", shard.keys.meta, "replacing")
    own.connection.command("UNLINK", own.home.keys.erasures)


def drop(namespace: Namespace) -> None:
    own = emptied(claimed(namespace, 1))
    own.connection.command("UNLINK", own.home.keys.meta, own.home.keys.erasures)


def keep_erasures(home: Shard, erasures: Mapping[str, Erasure]) -> dict[str, Erasure]:
    """Adds to the erasures that outlast the emptying. Returns them all, with any from an interrupted restore."""
    connection = home.connection
    key = home.keys.erasures
    kept = {user: _decoded(stored) for user, stored in connection.fields(key).items()}
    later = {user: one for user, one in erasures.items() if user not in kept or one.time > kept[user].time}
    fields = [(user, json.encode(erasure).decode()) for user, erasure in later.items()]
    for at in range(0, len(fields), _ERASURES_PER_CALL):
        connection.command("HSET", key, *chain.from_iterable(fields[at : at + _ERASURES_PER_CALL]))
    return kept | later


def _decoded(stored: str) -> Erasure:
    return Erasure(int(stored)) if stored.isdigit() else json.decode(stored, type=Erasure)  # format 1 kept the time


def set_state(shard: Shard, fields: Mapping[str, str | int], precision: bytes) -> None:
    shard.connection.command(
        "HSET", shard.keys.meta, "format", FORMAT, "restore", secrets.token_hex(8), *chain.from_iterable(fields.items())
    )
    shard.connection.command("SET", shard.keys.precision, precision)
