"""`AsyncClient`: a server's calls, for asyncio."""

import asyncio
from typing import Any, Self, TypeVar

import aiohttp
from yarl import URL

from stream_recs.client.blocking import Client
from stream_recs.client.calls import Awaiting, Call, Calls, Dicts, Frame, is_table
from stream_recs.client.exchanges import Endpoint, Request, Response

T = TypeVar("T")


class AsyncClient(Calls, Awaiting):
    """As `Client`, but its calls are awaited. It is for one event loop."""

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float = 10, retries: int = 3, buffer: int = 100_000
    ) -> None:
        self._endpoint = Endpoint(url, key, timeout, retries)
        self._background = Client(url, key, timeout=timeout, retries=retries, buffer=buffer)
        self._session: aiohttp.ClientSession | None = None

    def track(self, events: Dicts | Frame) -> None:
        """Sends events in the background, in batches. Raises `StoreError` if the buffer is full."""
        self._background.track(events)

    async def flush(self) -> None:
        """Waits until the tracked events are stored. Raises if they cannot be, and keeps them."""
        await asyncio.to_thread(self._background.flush)

    async def close(self) -> None:
        """Flushes, and closes the connections."""
        if self._session:
            await self._session.close()
        await asyncio.to_thread(self._background.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, call: Call[Any, T], given: dict[str, Any]) -> T:
        if any(map(is_table, given.values())):  # reading it would hold up the event loop
            return await asyncio.to_thread(self._background._call, call, given)
        exchange = self._endpoint.exchange(call, given)
        try:
            request = next(exchange)
            while True:
                request = exchange.send(await self._response_to(request))
        except StopIteration as end:
            result: T = end.value
            return result

    async def _response_to(self, request: Request) -> Response:
        if request.delay:
            await asyncio.sleep(request.delay)
        endpoint = self._endpoint
        if not self._session:
            timeout = aiohttp.ClientTimeout(total=endpoint.timeout)
            self._session = aiohttp.ClientSession(
                headers=endpoint.headers, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
            )
        url = URL(endpoint.origin + request.target, encoded=True)
        try:
            async with self._session.request(request.method, url, data=request.body, allow_redirects=False) as response:
                return Response(response.status, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            return Response(0, (str(error) or "it did not answer in time").encode())
