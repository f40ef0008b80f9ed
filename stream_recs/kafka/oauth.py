"""Tokens for SASL OAUTHBEARER, from a file or by OAuth's client-credentials grant."""

import time
from base64 import b64encode
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote_plus

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from stream_recs.api.settings import Settings

_ANSWER_SECONDS = 4
_RENEW_AFTER = 0.75  # of a token's life


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gives each new connection a valid token. The client hides why it could not connect, so `failure` keeps that."""

    def __init__(self, extensions: tuple[str, ...]) -> None:
        self._extensions = dict(pair.split("=", 1) for pair in extensions)
        self.failure: str | None = None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        try:
            token = await self._current()
        except ValueError as cause:
            self.failure = str(cause)
            raise KafkaConnectionError(self.failure) from None  # the client tries again after this kind
        self.failure = None
        return token

    async def _current(self) -> str:
        """Raises ValueError to say why there is no token."""
        raise NotImplementedError


class _FromFile(Tokens):
    def __init__(self, path: str, extensions: tuple[str, ...]) -> None:
        super().__init__(extensions)
        self._path = Path(path)

    async def _current(self) -> str:
        try:
            token = self._path.read_text(errors="replace").strip()
        except OSError as error:
            raise ValueError(f"kafka_token_file cannot be read: {error.strerror}") from None
        if not token:
            raise ValueError("kafka_token_file is empty")
        return token


class _FromEndpoint(Tokens):
    def __init__(self, url: str, client: str, secret: str, scope: str | None, extensions: tuple[str, ...]) -> None:
        super().__init__(extensions)
        self._url = url
        login = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        self._form = {"grant_type": "client_credentials"}
        if scope:
            self._form["scope"] = scope
        self._token = ""
        self._renew_at = 0.0
        self._expires_at = 0.0

    async def _current(self) -> str:
        now = time.time()
        if now < self._renew_at:
            return self._token
        try:
            grant = await self._request()
        except ValueError:
            if time.time() < self._expires_at:
                return self._token
            raise
        self._token = grant.access_token
        self._renew_at = now + _RENEW_AFTER * grant.expires_in
        self._expires_at = now + grant.expires_in
        return self._token

    async def _request(self) -> _Grant:
        import aiohttp  # slow to import, and most publishers do without it

        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_ANSWER_SECONDS)) as session,
                session.post(self._url, data=self._form, headers=self._headers, allow_redirects=False) as reply,
            ):
                body = await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ValueError(f"kafka_token_url is unreachable ({type(error).__name__})") from None
        if reply.status != 200:
            raise ValueError(
                f"kafka_token_url answered {reply.status}: check kafka_username, kafka_password and kafka_token_scope"
            )
        try:
            return msgspec.json.decode(body, type=_Grant, strict=False)
        except msgspec.MsgspecError:
            raise ValueError("kafka_token_url answered with no `access_token`") from None


_from_file = lru_cache(_FromFile)
_from_endpoint = lru_cache(_FromEndpoint)


def tokens_for(settings: Settings) -> Tokens | None:
    """The source of tokens that the settings name. All the clients of a process share it, and so share a token."""
    if settings.kafka_token_file:
        return _from_file(settings.kafka_token_file, settings.kafka_sasl_extensions)
    if settings.kafka_token_url:
        return _from_endpoint(
            settings.kafka_token_url,
            settings.kafka_username,
            settings.kafka_password,
            settings.kafka_token_scope,
            settings.kafka_sasl_extensions,
        )
    return None
