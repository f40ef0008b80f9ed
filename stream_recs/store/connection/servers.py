"""What a Redis server says of itself, and whether it will do as a store."""

from dataclasses import dataclass
from typing import Any

import redis

from stream_recs.api.errors import StoreError

_OLDEST_VERSION = 7
_SCRIPT_WITH_FLAGS = "#!lua flags=no-writes\nreturn 1"  # new in Redis 7.0


class RedisTooOld(StoreError):
    """The server lacks features that the store needs."""


@dataclass(frozen=True, slots=True)
class Server:
    """The defaults stand for what a server keeps to itself when it denies INFO."""

    in_cluster: bool = False
    is_replica: bool = False
    has_replicas: bool = False
    durable: bool | None = None
    eviction_policy: str = ""
    used_memory: int = 0
    max_memory: int = 0


def describe(client: redis.Redis) -> Server:
    info = _if_available(client, "INFO")  # not CONFIG, which managed services block
    if info is None:
        words = _if_available(client, "HELLO") or []  # no ACL can deny this one
        greeting = dict(zip(words[::2], words[1::2], strict=True))
        return Server(in_cluster=greeting.get(b"mode") == b"cluster", is_replica=greeting.get(b"role") == b"replica")
    return Server(
        in_cluster=bool(info.get("cluster_enabled")),
        is_replica=info.get("role") == "slave",
        has_replicas=bool(info.get("connected_slaves")),
        durable=bool(info["aof_enabled"]) if "aof_enabled" in info else None,
        eviction_policy=info.get("maxmemory_policy", ""),
        used_memory=info.get("used_memory", 0),
        max_memory=info.get("maxmemory", 0),
    )


def check_version(client: redis.Redis, name: str) -> None:
    """Raises `RedisTooOld` for a server before Redis 7."""
    advice = f"stream-recs needs Redis {_OLDEST_VERSION} or later, or Valkey: upgrade the server"
    version = str((_if_available(client, "INFO", "server") or {}).get("redis_version", ""))
    if version:
        if int(version.partition(".")[0]) < _OLDEST_VERSION:
            raise RedisTooOld(f"{name} is version {version}, and {advice}")
        return
    try:
        client.eval(_SCRIPT_WITH_FLAGS, 0)
    except redis.ResponseError as error:
        if "Error compiling script" not in str(error):
            raise
        raise RedisTooOld(f"{name} is older than version {_OLDEST_VERSION}, and {advice}") from None


def check_eviction(server: Server, name: str) -> None:
    if server.eviction_policy.startswith("allkeys"):
        raise StoreError(
            f"{name} is set to evict keys (maxmemory-policy {server.eviction_policy}), "
            "which would corrupt the tables: set it to noeviction"
        )


def is_unavailable(error: redis.ResponseError) -> bool:
    """Whether the command is denied or unknown. A passing state, such as BUSY, has a code of its own."""
    return error.status_code in ("NOPERM", "ERR", None)


def refusal(error: redis.RedisError) -> str:
    """The cause of an error reply and the way on, to follow the server's name."""
    if isinstance(error, redis.AuthenticationError):
        return "refused the user name or password, or needs one"
    if isinstance(error, redis.OutOfMemoryError):
        return "is full: raise its maxmemory, or free some with `stream-recs expire`"
    if isinstance(error, redis.ReadOnlyError):
        return "is a read-only replica: wait for the failover to end, or give the address of the master"
    if "MISCONF" in str(error):
        return f"cannot write its files, most likely because its disk is full: make room there. It says: {error}"
    if isinstance(error, redis.exceptions.NoPermissionError) or "can't run this command" in str(error):
        return f"refused the call: {error}. Allow its user the commands that docs/deployment.md lists"
    return f"refused the call: {error}"


def _if_available(client: Any, *words: str) -> Any:
    try:
        return client.execute_command(*words)
    except redis.ResponseError as error:
        if not is_unavailable(error):
            raise
        return None
