"""Calls to Redis that retry briefly and fail with a cause that is safe to show."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from hashlib import sha1
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import redis

from stream_recs.api.errors import StoreError
from stream_recs.store.connection import servers, urls
from stream_recs.store.connection.embedded import EmbeddedServer
from stream_recs.store.connection.nodes import Nodes
from stream_recs.store.connection.throttle import Throttle

T = TypeVar("T")
MOST_ARGUMENTS = 3999  # of one call, on some managed services
_FIELDS_PER_CALL = MOST_ARGUMENTS - 2
_RETRY_PAUSES = (0.0, 0.1, 0.4)
_CLUSTER_PAUSES = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.0)  # a slot that is being migrated refuses scripts meanwhile
_SECONDS_BETWEEN_REWRITES = 300
_REPLICA_MILLISECONDS = 1000
# It writes nothing, but does not say so. Redis therefore refuses it whenever it would refuse a write.
_SCRIPT_THAT_MAY_WRITE = "#!lua flags=allow-oom\nreturn 1"
_PASSING = (
    redis.ConnectionError,
    redis.exceptions.ClusterError,
    redis.exceptions.TryAgainError,
    redis.exceptions.RedisClusterException,
)
_log = logging.getLogger("stream_recs.store")


class Unreachable(StoreError):
    """No reply came, so the call may or may not have run."""


class Connection:
    """A connection to one server or a Cluster, for any threads. A call may run twice, so must be safe to repeat."""

    def __init__(self, client: redis.Redis, name: str, server: EmbeddedServer | None = None, url: str = "") -> None:
        self.name = name
        self._server = server
        self.nodes = Nodes(client, name, url)
        self._rewrites = Throttle(self._ask_for_rewrite, _SECONDS_BETWEEN_REWRITES)
        self._warnings: set[str] = set()

    @classmethod
    def to_url(cls, url: str) -> Self:
        """Connects, and refuses a server that is too old. One that is down is checked when it first answers."""
        target = urls.from_url(url)
        connection = cls(target.client, target.name, url=url)
        connection._refuse_if_too_old()
        return connection

    @classmethod
    def to_embedded(cls, server: EmbeddedServer) -> Self:
        connection = cls(urls.socket_client(server.socket), f"the embedded store in {server.folder}", server)
        connection._refuse_if_too_old()
        return connection

    def close(self) -> None:
        self._rewrites.close()
        self.nodes.close()
        if self._server:
            self._server.release()

    @property
    def durable(self) -> bool | None:
        """Whether every master keeps an append-only file, or None if they do not say. It may call Redis."""
        return self.call(lambda _: self.nodes.durable)

    def check_writable(self) -> None:
        """Raises `StoreError` unless every master takes writes. One whose memory is full passes: it still serves."""
        self.call(lambda _: [master.eval(_SCRIPT_THAT_MAY_WRITE, 0) for master in self.nodes.masters()])

    def purge_files(self) -> None:
        """Has what was deleted so far cleared out of the server's files. It does not wait for that.

        The embedded store does it within a minute, and before it stops. Another Redis is asked to, if it allows that.
        """
        if self._server:
            self._server.request_purge()
        else:
            self._rewrites.request()

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Purges the files after the block. The embedded store does so even if this process is killed within it."""
        with self._server.erasing() if self._server else nullcontext():
            try:
                yield
            finally:
                self.purge_files()

    def command(self, *words: str | bytes | int) -> Any:
        return self.call(lambda _: self.nodes.send(*words))

    def field_values(self, key: str, names: Sequence[str | bytes | int]) -> list[bytes | None]:
        """HMGET for any number of fields. Many are read in several calls, and so not as of one moment."""
        values: list[bytes | None] = []
        for at in range(0, len(names), _FIELDS_PER_CALL):
            values += self.command("HMGET", key, *names[at : at + _FIELDS_PER_CALL])
        return values

    def fields(self, key: str, pattern: str | None = None) -> dict[str, str]:
        """The fields of a hash of any size, read in short calls."""
        found = self.call(lambda client: dict(client.hscan_iter(key, pattern, count=5000)))
        return {name.decode(): value.decode() for name, value in found.items()}

    def hashes(self, keys: Sequence[str]) -> list[list[bytes]]:
        """The names and values of each of some small hashes, in turn. It waits for each server once."""

        def read(client: Any) -> list[Any]:
            if not self.nodes.is_cluster:
                return self.nodes.exchange([("HGETALL", key) for key in keys])
            calls = client.pipeline()
            for key in keys:
                calls.hgetall(key)
            return list(calls.execute())

        return [list(chain.from_iterable(one.items())) if isinstance(one, dict) else one for one in self.call(read)]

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
        return self.call(lambda _: self._evaluate(text, digest, keys, arguments), patience)

    def _evaluate(self, text: str, digest: str, keys: Sequence[str], arguments: Sequence[str | bytes | int]) -> Any:
        """Runs a script by its digest, and sends its text only to a server that does not have it yet."""
        try:
            return self.nodes.send("EVALSHA", digest, len(keys), *keys, *arguments)
        except redis.exceptions.NoScriptError:
            return self.nodes.send("EVAL", text, len(keys), *keys, *arguments)

    def scan(self, pattern: str, beside: str | None = None) -> set[str]:
        """The keys that match, on the master that holds the key `beside`, or else on all of them."""

        def find(client: Any) -> set[str]:
            masters = [self.nodes.master_of(beside)] if beside else self.nodes.masters()
            return {key.decode() for master in masters for key in master.scan_iter(pattern, count=10_000)}

        return self.call(find)

    def master_names(self, keys: Sequence[str]) -> list[str]:
        """For each key, a name of the server that it would be on."""
        return self.call(
            lambda client: [client.get_node_from_key(key).name if self.nodes.is_cluster else "" for key in keys]
        )

    def await_replica(self, meta: str) -> None:
        """The last step before writes are acknowledged. Waits until a replica of this hash's master has them all.

        It does not wait where there is no replica, or no WAIT command.
        """
        if self._server:
            self._server.record_length()
        if self.nodes.has_replicas and not self.call(lambda _: self._replica_confirms(meta)):
            raise Unreachable(f"{self.name} has a replica that did not confirm the write within a second")

    def call(self, work: Callable[[Any], T], patience: int = 1) -> T:
        """Runs `work` on the client. Retries after a broken connection or a failover, until `patience` timeouts."""
        pauses = iter(_CLUSTER_PAUSES if self.nodes.is_cluster else _RETRY_PAUSES)
        failure = StoreError  # Unreachable once an attempt may have run
        while True:
            try:
                if self._server:
                    self._server.check_folder()
                self.nodes.check()
                return work(self.nodes.client)
            except redis.AuthenticationError as error:
                raise failure(f"{self.name} {servers.refusal(error)}") from None
            except redis.TimeoutError as error:
                failure = Unreachable
                self.nodes.find_masters()
                patience -= 1
                if patience <= 0:
                    raise Unreachable(f"{self.name} is unreachable: no answer within seconds") from error
            except redis.ReadOnlyError as error:
                self.nodes.reconnect()
                pause = next(pauses, None)
                if pause is None:
                    raise failure(f"{self.name} {servers.refusal(error)}") from error
                time.sleep(pause)
            except _PASSING as error:
                failure = Unreachable
                pause = next(pauses, None)
                if pause is None:
                    disk_trouble = self._server and self._server.disk_trouble()
                    raise Unreachable(disk_trouble or f"{self.name} is unreachable: {error}") from error
                time.sleep(pause)
                self.nodes.find_masters()
                self._restart_embedded()
            except redis.RedisError as error:
                raise failure(f"{self.name} {servers.refusal(error)}") from error

    def _replica_confirms(self, meta: str) -> bool:
        master = self.nodes.master_of(meta)
        # WAIT is about the writes of its own connection, and replication keeps their order.
        calls = master.pipeline(transaction=False).hdel(meta, "waited").hset(meta, "waited", 1)
        deleted, _, replicas = calls.wait(1, _REPLICA_MILLISECONDS).execute(raise_on_error=False)
        if isinstance(deleted, redis.ReadOnlyError):
            self.nodes.reconnect()
            raise Unreachable(f"{self.name} failed over during the write")
        if isinstance(replicas, redis.ResponseError):
            if not servers.is_unavailable(replicas):
                raise replicas
            self._warn_once(f"{self.name} does not allow WAIT, so events are acknowledged before a replica has them")
            return True
        return bool(replicas >= 1 or not servers.describe(master).has_replicas)

    def _ask_for_rewrite(self) -> bool:
        """Asks the masters to rewrite their append-only files. False if it is worth asking again later."""

        def ask(_: Any) -> bool:
            # With no append-only file, the command would write one.
            masters = [master for master in self.nodes.masters() if servers.describe(master).durable]
            replies = [master.pipeline(transaction=False).bgrewriteaof().execute(False)[0] for master in masters]
            return not any("in progress" in str(reply) for reply in replies)

        try:
            return self.call(ask)
        except StoreError:
            return False

    def _restart_embedded(self) -> None:
        try:
            if self._server:
                self._server.ensure_running()
        except StoreError as error:
            raise Unreachable(str(error)) from error

    def _refuse_if_too_old(self) -> None:
        try:
            with suppress(redis.RedisError):  # the first call reports it
                self.nodes.check_version()
        except servers.RedisTooOld:
            self.close()
            raise

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            _log.warning(message)


@cache
def _lua(name: str, even_if_full: bool) -> tuple[str, str]:
    """A script's text and its digest."""
    text = (Path(__file__).parents[1] / "lua" / f"{name}.lua").read_text()
    if even_if_full:
        text = "#!lua flags=allow-oom\n" + text
    return text, sha1(text.encode(), usedforsecurity=False).hexdigest()
