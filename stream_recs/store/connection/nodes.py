"""The servers behind a connection: which are the masters now, what they say of themselves, and the lines to them."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import hiredis
import redis
from redis.sentinel import SentinelConnectionPool

from stream_recs.store.connection import servers, urls

_CHECK_EVERY_SECONDS = 1.0


class Nodes:
    """For any threads. Nothing here is retried."""

    def __init__(self, client: redis.Redis, name: str, url: str) -> None:
        self.client: Any = client
        self._name = name
        self._url = url
        self._of_thread = threading.local()
        self._checked = -_CHECK_EVERY_SECONDS
        self._version_is_checked = False
        self._named_master: tuple[str, int] | None = None  # by the Sentinels
        # Over all masters, as of the last `check`. Memory is in bytes.
        self.durable: bool | None = None
        self.has_replicas = False
        self.used_memory = 0
        self.max_memory = 0

    def close(self) -> None:
        self.client.close()
        self._of_thread = threading.local()  # each thread's connection closes as it is freed

    def send(self, *words: str | bytes | int) -> Any:
        """Sends a command on this thread's own connection, since borrowing from the pool costs as much as a call."""
        if self.is_cluster:
            return self.client.execute_command(*words)
        return self.exchange([words])[0]

    def exchange(self, commands: Sequence[tuple[str | bytes | int, ...]]) -> list[Any]:
        own = getattr(self._of_thread, "connection", None)
        if not own:
            own = urls.new_line(self.client)
            self._of_thread.connection = own
        try:
            if not own.is_connected:
                own.connect()  # sending would connect too, but without asking the Sentinels where
            packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
            own.send_packed_command([packed])
            return [own.read_response() for _ in commands]
        except BaseException as error:
            if len(commands) > 1 or not isinstance(error, redis.ResponseError):
                own.disconnect()  # or its reply could be taken for the next call's
            raise

    @property
    def is_cluster(self) -> bool:
        return type(self.client) is redis.RedisCluster

    def masters(self) -> list[Any]:
        if not self.is_cluster:
            return [self.client]
        return [self.client.get_redis_connection(node) for node in self.client.get_primaries()]

    def master_of(self, key: str) -> Any:
        if not self.is_cluster:
            return self.client
        return self.client.get_redis_connection(self.client.get_node_from_key(key))

    def find_masters(self) -> None:
        if self.is_cluster:
            with suppress(redis.RedisError, redis.exceptions.RedisClusterException):
                self.client.nodes_manager.initialize()

    def reconnect(self) -> None:
        """Drops the open connections, since after a failover the same address leads to another server."""
        self._of_thread = threading.local()
        if self.is_cluster:
            self.find_masters()
        else:
            self.client.connection_pool.disconnect(inuse_connections=False)

    def check_version(self) -> None:
        if not self._version_is_checked:
            servers.check_version(self.client, self._name)
            self._version_is_checked = True

    def check(self) -> None:
        """Refuses a server that will not do, and follows a change of master. It asks at most once a second."""
        if time.monotonic() - self._checked < _CHECK_EVERY_SECONDS:
            return
        self._follow_sentinels()
        self.check_version()
        found = self._describe_masters()
        if found[0].in_cluster and not self.is_cluster:
            self.client = urls.cluster_client(self._url)
            found = self._describe_masters()
        elif any(server.is_replica for server in found):
            self.reconnect()
            found = self._describe_masters()
        for server in found:
            servers.check_eviction(server, self._name)
        durable = {server.durable for server in found}
        self.durable = None if None in durable else all(durable)
        self.used_memory = sum(server.used_memory for server in found)
        self.max_memory = sum(server.max_memory for server in found)
        self.has_replicas = any(server.has_replicas for server in found)
        self._checked = time.monotonic()

    def _describe_masters(self) -> list[servers.Server]:
        return [servers.describe(master) for master in self.masters()]

    def _follow_sentinels(self) -> None:
        """Moves to the master that the Sentinels name. The old one may go on taking writes for some seconds."""
        pool = getattr(self.client, "connection_pool", None)
        if isinstance(pool, SentinelConnectionPool):
            with suppress(redis.ConnectionError):  # a master that we have is of use without them
                named = pool.get_master_address()  # type: ignore[no-untyped-call]
                if named != self._named_master:
                    self._named_master = named
                    self.reconnect()
