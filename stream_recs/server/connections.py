"""Bounds what slow clients can hold: requests that have not arrived whole, and replies that have not been read."""

import asyncio
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

TRANSFER_SECONDS = 30  # for a request to arrive, or a reply to be read
STOPPING_SECONDS = 5  # the same, once the server is stopping
MAX_HELD_BYTES = 128 << 20
MAX_HEAD_BYTES = 128 << 10
MAX_PIPELINED = 100
_MAX_TRANSFERS = 10_000
_ACCEPT_PAUSE_SECONDS = 0.0001
Cut = Callable[[HTTPStatus, str], None]  # ends a transfer, given the status and the cause


@dataclass(slots=True)
class _Transfer:
    timer: asyncio.TimerHandle
    started: float
    size: int = 0


class Transfers:
    """The unfinished transfers of all connections, each known by the function that cuts it off.

    When there is no room, a transfer that has held much for long is cut off, so stalled ones cannot keep new ones out.
    """

    def __init__(self) -> None:
        self._open: dict[Cut, _Transfer] = {}  # the oldest first
        self._bytes = 0
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = most_files // 2 if 0 < most_files < 2 * _MAX_TRANSFERS else _MAX_TRANSFERS

    def hold(self, cut: Cut, size: int) -> None:
        """Starts a transfer's clock unless it is running, and notes how many bytes it holds now."""
        if cut not in self._open:
            self._open[cut] = _Transfer(self._timer(cut, TRANSFER_SECONDS), time.monotonic())
        self._bytes += size - self._open[cut].size
        self._open[cut].size = size
        if len(self._open) > self._most:
            self._evict(next(iter(self._open)))
        while self._bytes > MAX_HELD_BYTES and len(self._open) > 1:
            self._evict(self._greediest())

    def release(self, cut: Cut) -> None:
        transfer = self._open.pop(cut, None)
        if transfer:
            transfer.timer.cancel()
            self._bytes -= transfer.size

    def hurry(self, cut: Cut) -> None:
        """Leaves a transfer only the time that a stopping server can wait."""
        transfer = self._open.get(cut)
        if transfer:
            transfer.timer.cancel()
            transfer.timer = self._timer(cut, STOPPING_SECONDS)

    def _greediest(self) -> Cut:
        """The transfer with the greatest product of bytes held and time open."""
        now = time.monotonic()
        return max(self._open, key=lambda cut: self._open[cut].size * (now - self._open[cut].started))

    def _timer(self, cut: Cut, seconds: float) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, self._expire, cut, seconds)

    def _expire(self, cut: Cut, seconds: float) -> None:
        self.release(cut)
        cut(HTTPStatus.REQUEST_TIMEOUT, f"did not arrive whole within {seconds} seconds: send it again, or in parts")

    def _evict(self, cut: Cut) -> None:
        self.release(cut)
        cut(HTTPStatus.SERVICE_UNAVAILABLE, "too many uploads are unfinished, so this one was dropped: send it again")


_transfers = Transfers()


class _WholeReply:
    """Sends a reply's head with its body. Uvicorn writes each by itself, which takes a tenth of a small call's time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None
        self.close = transport.close
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(b"HTTP/1.1 20"):
            self._head = data
        else:
            self._transport.writelines([self._head or b"", data])
            self._head = b""


class BoundedProtocol(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, which by itself waits without end for a request to arrive or a reply to be read."""

    _received = 0  # bytes of the unfinished request
    _is_receiving = False
    _has_head = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        _transfers.hold(self._cut_request, 0)
        if self.config.workers > 1:  # or one process could accept a client's whole pool before another had woken
            time.sleep(_ACCEPT_PAUSE_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        _transfers.release(self._cut_request)
        _transfers.release(self._cut_reply)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        self._is_receiving = True  # even blank lines between requests, since they stop the keep-alive timer
        super().data_received(data)
        if not self._has_head and self._received > MAX_HEAD_BYTES:
            cause = f"its address and headers are over {MAX_HEAD_BYTES >> 10} KiB: send long lists in a POST"
            self._cut_request(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, cause)
        elif self._is_receiving:
            _transfers.hold(self._cut_request, self._received)

    def on_message_begin(self) -> None:
        self._is_receiving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            self.transport.abort()  # an error would be taken for the reply to an earlier request
            raise ConnectionAbortedError  # which stops the parser
        super().on_headers_complete()
        self._has_head = True
        if self.scope["method"] != "HEAD" and self.scope["path"].startswith("/v1/"):
            self.cycle.transport = _WholeReply(self.transport)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        self._received = 0
        self._is_receiving = False
        self._has_head = False
        _transfers.release(self._cut_request)
        if self.cycle.response_complete and not self.timeout_keep_alive_task:  # it was refused before its end came
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.transport.abort)
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        _transfers.hold(self._cut_reply, self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        super().resume_writing()
        if not self.transport.is_closing():
            _transfers.release(self._cut_reply)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.transport.is_closing() and self in self.connections:  # closing waits until the rest has been read
            _transfers.hold(self._cut_reply, self.transport.get_write_buffer_size())

    def timeout_keep_alive_handler(self) -> None:
        self.transport.abort()

    def shutdown(self) -> None:
        super().shutdown()
        _transfers.hurry(self._cut_request)
        _transfers.hurry(self._cut_reply)

    def send_400_response(self, msg: str) -> None:
        cause = "is not valid HTTP, or its address is over 64 KiB: send long lists in a POST"
        self._cut_request(HTTPStatus.BAD_REQUEST, cause)

    def _cut_request(self, status: HTTPStatus, cause: str) -> None:
        """Answers in JSON like the application, unless the request has had its reply, and closes the connection."""
        if self.transport.is_closing():
            return
        if self._received and not (self._has_head and self.cycle.response_started):
            body = msgspec.json.encode({"error": f"request: {cause}"})
            head = [f"HTTP/1.1 {status.value} {status.phrase}", "content-type: application/json", "connection: close"]
            head.append(f"content-length: {len(body)}")
            if status is HTTPStatus.SERVICE_UNAVAILABLE:
                head.append("retry-after: 1")
            self.transport.write("\r\n".join(head).encode() + b"\r\n\r\n" + body)
        self.transport.close()
        _transfers.release(self._cut_request)
        _transfers.hold(self._cut_reply, self.transport.get_write_buffer_size())

    def _cut_reply(self, status: HTTPStatus, cause: str) -> None:
        self.transport.abort()
