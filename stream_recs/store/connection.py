"""Calls to Redis that retry briefly and fail with a cause that is safe to show."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream_recs.errors import SettingsError, StoreError
from stream_recs.store.embedded import EmbeddedServer

T = TypeVar("T")
REPLY_SECONDS = 4.0
_RETRY_PAUSES = (0.0, 0.1, 0.4)
_CLUSTER_PAUSES = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.0)  # a slot that is being migrated refuses scripts meanwhile
_CHECK_EVERY_SECONDS = 1.0
_REPLICA_MILLISECONDS = 1000
_PASSING = (
    redis.ConnectionError,
    redis.exceptions.ClusterError,
    redis.exceptions.TryAgainError,
    redis.exceptions.RedisClusterException,
)


class Unreachable(StoreError):
    """No reply came, so the call may or may not have run."""


class Connection:
    """To one server or a Cluster, for any threads. A call may run twice, so each must be safe to repeat."""

    def __init__(self, client: redis.Redis, name: str, server: EmbeddedServer | None = None, url: str = "") -> None:
        self.name, self._server, self._url = name, server, url
        self._client: Any = client
        self._lines = threading.local()
        self._checked = -_CHECK_EVERY_SECONDS
        self.has_replicas = False
        self.used_memory = self.max_memory = 0  # in bytes, over all masters, as of the last second

    @classmethod
    def to_url(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
                raise ValueError
            client = redis.Redis.from_url(url, **_options())
            return cls(client, f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}", url=url)
        except (ValueError, TypeError):
            # The library's own message may quote a part of the password.
            raise SettingsError(
                "redis: expected a URL such as redis://host:6379/0, with any / ? # in a password percent-encoded"
            ) from None

    @classmethod
    def to_embedded(cls, server: EmbeddedServer) -> Self:
        client = redis.Redis(unix_socket_path=str(server.socket), **_options())
        return cls(client, f"the embedded store in {server.folder}", server)

    def close(self) -> None:
        self._client.close()
        self._lines = threading.local()  # each closes as it is freed
        if self._server:
            self._server.release()

    def command(self, *words: str | bytes | int) -> Any:
        return self.call(lambda _: self._send(*words))

    def fields(self, key: str, pattern: str | None = None) -> dict[str, str]:
        """Those of a hash of any size, read in short calls."""
        found = self.call(lambda client: dict(client.hscan_iter(key, pattern, count=5000)))
        return {name.decode(): value.decode() for name, value in found.items()}

    def script(
        self,
        name: str,
        keys: Sequence[str],
        arguments: Sequence[str | bytes | int],
        patience: int = 1,
        *,
        even_if_full: bool = False,
    ) -> Any:
        """Runs `lua/<name>.lua`."""
        text, digest = _lua(name, even_if_full)

        def run(_: Any) -> Any:
            try:
                return self._send("EVALSHA", digest, len(keys), *keys, *arguments)
            except redis.exceptions.NoScriptError:
                return self._send("EVAL", text, len(keys), *keys, *arguments)

        return self.call(run, patience)

    def scan(self, pattern: str, beside: str | None = None) -> set[str]:
        """The keys that match, on the master that holds the key `beside`, or else on all of them."""

        def find(client: Any) -> set[str]:
            servers = [self._master_of(beside)] if beside else self._masters()
            return {key.decode() for server in servers for key in server.scan_iter(pattern, count=10_000)}

        return self.call(find)

    def master_names(self, keys: Sequence[str]) -> list[str]:
        """For each key, a name of the server that it would be on."""
        return self.call(
            lambda client: [client.get_node_from_key(key).name if self._is_cluster else "" for key in keys]
        )

    def await_replica(self, meta: str) -> None:
        """Returns once a replica, if there is one, has all that was written to the master of this hash."""

        def wait(_: Any) -> bool:
            master = self._master_of(meta)
            # WAIT is about the writes of its own connection, and replication keeps their order.
            calls = master.pipeline(transaction=False).hdel(meta, "waited").hset(meta, "waited", 1)
            replicas = calls.wait(1, _REPLICA_MILLISECONDS).execute(False)[-1]
            return bool(replicas == 1 or not master.info("replication")["connected_slaves"])

        if self.has_replicas and not self.call(wait):
            raise Unreachable(f"{self.name} has a replica that did not confirm the write within a second")

    def call(self, work: Callable[[Any], T], patience: int = 1) -> T:
        """Tries again after a broken connection, and waits for `patience` replies that do not come."""
        pauses = iter(_CLUSTER_PAUSES if self._is_cluster else _RETRY_PAUSES)
        while True:
            try:
                self._check_servers()
                return work(self._client)
            except redis.AuthenticationError:
                raise StoreError(f"{self.name} refused the user name or password, or needs one") from None
            except redis.TimeoutError as error:
                self._find_masters()
                if (patience := patience - 1) <= 0:
                    raise Unreachable(f"{self.name} is unreachable: no answer within seconds") from error
            except _PASSING as error:
                if (pause := next(pauses, None)) is None:
                    raise Unreachable(f"{self.name} is unreachable: {error}") from error
                time.sleep(pause)
                self._find_masters()
                if self._server:
                    self._server.ensure_running()
            except redis.OutOfMemoryError as error:
                raise StoreError(
                    f"{self.name} is full: raise its maxmemory, or free some with `stream-recs expire`"
                ) from error
            except redis.RedisError as error:
                raise StoreError(f"{self.name} refused the call: {error}") from error

    def _send(self, *words: str | bytes | int) -> Any:
        """On this thread's own connection: borrowing one from the pool takes as long as a short call."""
        if self._is_cluster:
            return self._client.execute_command(*words)
        if not (line := getattr(self._lines, "line", None)):
            pool = self._client.connection_pool
            line = self._lines.line = pool.connection_class(**pool.connection_kwargs)
        try:
            line.send_command(*words)
            return line.read_response()
        except BaseException as error:
            if not isinstance(error, redis.ResponseError):
                line.disconnect()  # or its reply could be taken for the next call's
            raise

    @property
    def _is_cluster(self) -> bool:
        return type(self._client) is redis.RedisCluster

    def _masters(self) -> list[Any]:
        if not self._is_cluster:
            return [self._client]
        return [self._client.get_redis_connection(node) for node in self._client.get_primaries()]

    def _master_of(self, key: str) -> Any:
        if not self._is_cluster:
            return self._client
        return self._client.get_redis_connection(self._client.get_node_from_key(key))

    def _find_masters(self) -> None:
        if self._is_cluster:
            with suppress(redis.RedisError, redis.exceptions.RedisClusterException):
                self._client.nodes_manager.initialize()

    def _check_servers(self) -> None:
        if time.monotonic() - self._checked < _CHECK_EVERY_SECONDS:
            return
        found = [master.info() for master in self._masters()]  # INFO, because managed services block CONFIG
        if found[0].get("cluster_enabled") and not self._is_cluster:
            self._client = redis.RedisCluster.from_url(self._url, **_options(), require_full_coverage=False)
            found = [master.info() for master in self._masters()]
        for info in found:
            if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
                raise StoreError(
                    f"{self.name} is set to evict keys (maxmemory-policy {policy}), which would corrupt the tables: "
                    "set it to noeviction"
                )
        self.used_memory = sum(info.get("used_memory", 0) for info in found)
        self.max_memory = sum(info.get("maxmemory", 0) for info in found)
        self.has_replicas, self._checked = any(info.get("connected_slaves") for info in found), time.monotonic()


def _options() -> dict[str, Any]:
    return {
        "protocol": 2,
        "driver_info": None,  # looking up the library's version takes as long as ten queries
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": 2.0,
        "socket_timeout": REPLY_SECONDS,
    }


@cache
def _lua(name: str, even_if_full: bool) -> tuple[str, str]:
    text = "#!lua flags=allow-oom\n" * even_if_full + (Path(__file__).with_name("lua") / f"{name}.lua").read_text()
    return text, sha1(text.encode(), usedforsecurity=False).hexdigest()
