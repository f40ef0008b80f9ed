"""`Client`: a server's calls, from any thread."""

import time
from typing import Any, Self, TypeVar

import urllib3

from stream_recs.api.replies import Receipt
from stream_recs.client.bodies import Lines
from stream_recs.client.buffer import EventBuffer
from stream_recs.client.calls import Call, Calls, Dicts, Frame
from stream_recs.client.exchanges import Endpoint, Exchange, Request, Response

T = TypeVar("T")
_KEPT_CONNECTIONS = 32


class Client(Calls):
    """Threads may share it; a forked process must make its own.

    `timeout` is in seconds, for each attempt. A call that fails in passing is tried again up to `retries` times.
    `buffer` is how many events `track` may hold.
    """

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float = 10, retries: int = 3, buffer: int = 100_000
    ) -> None:
        self._endpoint = Endpoint(url, key, timeout, retries)
        self._pool = urllib3.connection_from_url(self._endpoint.origin, maxsize=_KEPT_CONNECTIONS, retries=False)
        self._timeout = urllib3.Timeout(total=timeout)
        self._buffer = EventBuffer(self._send_events, buffer)

    def track(self, events: Dicts | Frame) -> None:
        """Sends events in the background, in batches. Raises `StoreError` if the buffer is full."""
        self._buffer.add(events)

    def flush(self) -> None:
        """Waits until the tracked events are stored. Raises if they cannot be, and keeps them."""
        self._buffer.flush()

    def close(self) -> None:
        """Flushes, and closes the connections."""
        try:
            self._buffer.close()
        finally:
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, call: Call[Any, T], given: dict[str, Any]) -> T:
        return self._run(self._endpoint.exchange(call, given))

    def _send_events(self, lines: Lines) -> Receipt:
        return self._run(self._endpoint.send_events(lines))

    def _run(self, exchange: Exchange[T]) -> T:
        try:
            request = next(exchange)
            while True:
                request = exchange.send(self._response_to(request))
        except StopIteration as end:
            result: T = end.value
            return result

    def _response_to(self, request: Request) -> Response:
        if request.delay:
            time.sleep(request.delay)
        try:
            response = self._pool.urlopen(
                request.method,
                request.target,
                request.body,
                self._endpoint.headers,
                redirect=False,
                assert_same_host=False,
                timeout=self._timeout,
            )
        except urllib3.exceptions.HTTPError as error:
            return Response(0, str(error).encode())
        return Response(response.status, response.data)
