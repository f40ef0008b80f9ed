"""From a URL to a client: for one server, a Cluster, or the master that some Sentinels name."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream_recs.api.errors import SettingsError

REPLY_SECONDS = 4.0
_SENTINEL_SECONDS = 1.0
_SENTINEL_PORT = 26379
_SENTINEL_SCHEMES = ("redis+sentinel", "rediss+sentinel")


@dataclass(frozen=True, slots=True)
class Target:
    client: redis.Redis
    name: str  # for messages, so without the password


def from_url(url: str) -> Target:
    try:
        parts = _split_sentinel_url(url) if url.startswith(_SENTINEL_SCHEMES) else urlsplit(url)
        if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
            raise ValueError
        if parts.scheme in _SENTINEL_SCHEMES:
            target = _through_sentinels(parts)
        else:
            address = parts.netloc.rpartition("@")[2] or parts.path
            target = Target(redis.Redis.from_url(url, **_options()), f"Redis at {address}")
        new_line(target.client)  # fails on an unknown option
    except (ValueError, TypeError):
        # The library's own message may quote a part of the password.
        raise SettingsError(
            "redis: expected a URL such as redis://host:6379/0 or redis+sentinel://host:26379,host:26379/service, "
            "with any / ? # in a password percent-encoded"
        ) from None
    return target


def socket_client(path: Path) -> redis.Redis:
    return redis.Redis(unix_socket_path=str(path), **_options())


def cluster_client(url: str) -> redis.RedisCluster:
    options = _options() | {"redis_connect_func": _await_tickets}  # this client has logged in by then
    return redis.RedisCluster.from_url(url, **options, require_full_coverage=False)


def new_line(client: redis.Redis) -> Any:
    """A connection like the client's, outside its pool and not yet open."""
    pool = client.connection_pool
    return pool.connection_class(**pool.connection_kwargs)


def _split_sentinel_url(url: str) -> SplitResult:
    """As `urlsplit`, which refuses a list of IPv6 addresses."""
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))
    credentials, at, hosts = parts.netloc.rpartition("@")
    return parts._replace(netloc=credentials + at + unquote(hosts))


def _through_sentinels(parts: SplitResult) -> Target:
    """The master that the Sentinels name. The URL's user and password are its; theirs are in the query."""
    credentials, _, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.removeprefix("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not service or not all(address.hostname for address in addresses):
        raise ValueError
    master_url = f"redis://{credentials}@/{int(database or 0)}?{parts.query}"
    given = redis.connection.parse_url(master_url)  # type: ignore[no-untyped-call]
    tls = {name: value for name, value in given.items() if name.startswith("ssl_")}
    if parts.scheme.startswith("rediss"):
        tls["ssl"] = True
    for_sentinels = _options() | tls
    for_sentinels["username"] = given.pop("sentinel_username", None)
    for_sentinels["password"] = given.pop("sentinel_password", None)
    for_sentinels["socket_timeout"] = _SENTINEL_SECONDS
    for_sentinels["socket_connect_timeout"] = _SENTINEL_SECONDS
    sentinels = redis.Sentinel(
        [(str(address.hostname), address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=for_sentinels,
    )
    client = sentinels.master_for(unquote(service), **(_options() | given | tls))
    return Target(client, f"Redis {service} of the Sentinels at {hosts}")


def _options() -> dict[str, Any]:
    return {
        "protocol": 2,
        "driver_info": None,  # looking up the library's version takes as long as ten queries
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": 2.0,
        "socket_timeout": REPLY_SECONDS,
        "redis_connect_func": _greet,
    }


def _greet(line: Any) -> None:
    line.on_connect()
    _await_tickets(line)


def _await_tickets(line: Any) -> None:
    """Over TLS it awaits a reply, or the pool would take the server's session tickets for stray data."""
    if isinstance(line, redis.SSLConnection):
        line.send_command("PING")  # type: ignore[no-untyped-call]
        with suppress(redis.ResponseError):  # a refusal will do
            line.read_response()
