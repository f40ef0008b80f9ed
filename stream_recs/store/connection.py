"""Calls to Redis that retry briefly and fail with a cause that is safe to show."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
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
_CHECK_EVERY_SECONDS = 1.0


class Unreachable(StoreError):
    """No reply came, so the call may or may not have run."""


class Connection:
    """Safe to share between threads. A call may run twice, so every one must be safe to repeat."""

    def __init__(self, client: redis.Redis, name: str, server: EmbeddedServer | None = None) -> None:
        self.name = name
        self._client, self._server = client, server
        self._script = cache(lambda name: client.register_script(_lua(name)))
        self._checked = -_CHECK_EVERY_SECONDS

    @classmethod
    def to_url(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
                raise ValueError
            client = redis.Redis.from_url(url, **_options())
            return cls(client, f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}")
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
        if self._server:
            self._server.release()

    def command(self, *words: str | bytes | int) -> Any:
        return self.call(lambda client: client.execute_command(*words))  # type: ignore[no-untyped-call]

    def script(self, name: str, keys: Sequence[str], arguments: Sequence[str | bytes | int], patience: int = 1) -> Any:
        """Runs `lua/<name>.lua`."""
        return self.call(lambda _: self._script(name)(keys, arguments), patience)

    def call(self, work: Callable[[redis.Redis], T], patience: int = 1) -> T:
        """Tries again after a broken connection, and waits for `patience` replies that do not come."""
        pauses = iter(_RETRY_PAUSES)
        while True:
            try:
                self._check_server()
                return work(self._client)
            except redis.AuthenticationError:
                raise StoreError(f"{self.name} refused the user name or password, or needs one") from None
            except redis.TimeoutError as error:
                if (patience := patience - 1) <= 0:
                    raise Unreachable(f"{self.name} is unreachable: no answer within seconds") from error
            except redis.ConnectionError as error:
                if (pause := next(pauses, None)) is None:
                    raise Unreachable(f"{self.name} is unreachable: {error}") from error
                time.sleep(pause)
                if self._server:
                    self._server.ensure_running()
            except redis.OutOfMemoryError as error:
                raise StoreError(f"{self.name} is full: raise its maxmemory") from error
            except redis.RedisError as error:
                raise StoreError(f"{self.name} refused the call: {error}") from error

    def _check_server(self) -> None:
        if time.monotonic() - self._checked < _CHECK_EVERY_SECONDS:
            return
        # INFO, because managed services block CONFIG.
        memory: Any = self._client.info("memory")
        if (policy := memory.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StoreError(
                f"{self.name} is set to evict keys (maxmemory-policy {policy}), which would corrupt the tables: "
                "set it to noeviction"
            )
        self._checked = time.monotonic()


def _options() -> dict[str, Any]:
    return {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": 2.0,
        "socket_timeout": REPLY_SECONDS,
    }


def _lua(name: str) -> str:
    return (files("stream_recs.store") / "lua" / f"{name}.lua").read_text()
