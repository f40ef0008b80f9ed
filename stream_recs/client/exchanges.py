"""What a call comes to over HTTP: its requests, their retries and its result. The clients only do the waiting."""

import logging
import random
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from stream_recs.api import readers, replies
from stream_recs.api.errors import AccessError, IngestInterrupted, InputError, SettingsError, StoreError
from stream_recs.client.bodies import Lines, encode, entry_lines, event_lines
from stream_recs.client.calls import Call, as_records, fallback_reply

log = logging.getLogger("stream_recs.client")
T = TypeVar("T")
_LINES_PER_REQUEST = 5000  # the limit of the events key
_BYTES_PER_REQUEST = 4 << 20
_FIRST_WAIT_SECONDS = 0.2
_LONGEST_WAIT_SECONDS = 5
_REFUSALS = (400, 413)  # of a body
_PASSING_TROUBLES = (408, 429, 500, 502, 503, 504)


class Request(NamedTuple):
    method: str
    target: str  # the path and the query
    body: bytes | None
    delay: float = 0  # seconds to wait before it is sent


class Response(NamedTuple):
    status: int  # 0 if none came, and then the body says why
    body: bytes


Exchange = Generator[Request, Response, T]


class Endpoint:
    """A server's address, and how to call it."""

    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise SettingsError("url: expected a server's address, such as http://127.0.0.1:8000")
        if key and not (key.isascii() and key.strip().isprintable()):
            raise SettingsError("key: cannot be sent in an HTTP header")
        self.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self.prefix = parts.path.rstrip("/").removesuffix("/v1/events")
        self.headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key.strip()}"} if key else {}
        )
        self.timeout = timeout
        self._retries = retries

    def exchange(self, call: Call[Any, T], given: dict[str, Any]) -> Exchange[T]:
        if call.name == "ingest":
            return call.result((yield from self.send_events(event_lines(**given))))
        if call.name == "put_items":
            return call.result((yield from self._put_items(entry_lines(**given))))
        options = {name: value for name, value in given.items() if value is not None and name != "fallback"}
        has_fallback = given.get("fallback") is not None
        try:
            response = yield from self._sent(self._request(call, options), 0 if has_fallback else self._retries)
            return call.result(self._decoded(response, call.reply))
        except StoreError as error:
            if not has_fallback:
                raise
            log.warning("a list fell back: %s", error)
            return call.result(fallback_reply(call, given))

    def _request(self, call: Call[Any, Any], options: dict[str, Any]) -> Request:
        if call.name == "merge":
            options["from"] = options.pop("guest", None)
        if call.method in ("POST", "PUT"):
            body = as_records(options["placements"]) if call.name == "put_placements" else options
            return Request(call.method, self.prefix + call.path, encode(body))
        plain = msgspec.json.decode(encode(options))
        for name in plain.keys() & {"user", "item", "other"}:  # so that 17850.0 is 17850
            plain[name] = [
                readers.whole(one) for one in (plain[name] if isinstance(plain[name], list) else [plain[name]])
            ]
        return Request(call.method, f"{self.prefix}{call.path}?{urlencode(plain, doseq=True)}", None)

    def send_events(self, lines: Lines) -> Exchange[replies.Receipt]:
        """Every event has an id, so sending a batch again cannot count one twice."""
        accepted = duplicates = ignored = 0
        rejected = list(lines.rejected)
        batches = deque(_batches(lines.texts))
        while batches:
            start, end = batches.popleft()
            response = yield from self._sent(self._batch("POST", "/v1/events", lines.texts[start:end]), self._retries)
            if response.status in _REFUSALS and end - start > 1:  # one event, such as a huge one, may be the cause
                middle = (start + end) // 2
                batches.extendleft([(middle, end), (start, middle)])
                continue
            try:
                receipt = self._decoded(response, replies.Receipt)
            except InputError as error:
                if response.status not in _REFUSALS:
                    raise
                receipt = replies.Receipt(0, 0, 0, [replies.Rejection(0, str(error))])
            except StoreError as error:
                cause = f"{error}. Send the error's `events` again: they have ids, so none will count twice"
                partial = replies.PartialReceipt(accepted, duplicates, ignored, rejected, cause, lines.indexes[start:])
                raise IngestInterrupted(partial, list(map(msgspec.json.decode, lines.texts[start:]))) from None
            accepted += receipt.accepted
            duplicates += receipt.duplicates
            ignored += receipt.ignored
            rejected += [replies.Rejection(lines.indexes[start + one.index], one.error) for one in receipt.rejected]
        return replies.Receipt(accepted, duplicates, ignored, sorted(rejected, key=lambda one: one.index))

    def _put_items(self, lines: Lines) -> Exchange[replies.ItemsReceipt]:
        accepted = 0
        rejected = list(lines.rejected)
        for start, end in _batches(lines.texts):
            response = yield from self._sent(self._batch("PUT", "/v1/items", lines.texts[start:end]), self._retries)
            receipt = self._decoded(response, replies.ItemsReceipt)
            accepted += receipt.accepted
            rejected += [replies.Rejection(lines.indexes[start + one.index], one.error) for one in receipt.rejected]
        return replies.ItemsReceipt(accepted, sorted(rejected, key=lambda one: one.index))

    def _batch(self, method: str, path: str, texts: Sequence[bytes]) -> Request:
        return Request(method, self.prefix + path, b"[%b]" % b",".join(texts))

    def _sent(self, request: Request, retries: int) -> Exchange[Response]:
        response = yield request
        for attempt in range(retries):
            if response.status and response.status not in _PASSING_TROUBLES:
                break
            wait = min(_FIRST_WAIT_SECONDS * 2**attempt, _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1.5)
            response = yield request._replace(delay=wait)
        return response

    def _decoded(self, response: Response, reply: type[T]) -> T:
        """A 422 is a receipt like any other."""
        if not response.status:
            raise StoreError(f"the server at {self.origin} is unreachable: {response.body.decode()}")
        try:
            if response.status in (200, 202, 422):
                return msgspec.json.decode(response.body, type=reply)
            cause = msgspec.json.decode(response.body, type=_Error).error
        except msgspec.MsgspecError:
            raise StoreError(f"{self.origin} answered {response.status}, and not as stream-recs does") from None
        if response.status in _PASSING_TROUBLES:
            raise StoreError(cause.partition(replies.RETRY_ADVICE)[0])
        raise AccessError(cause) if response.status in (401, 403) else InputError(cause)


class _Error(msgspec.Struct):
    error: str


def _batches(texts: Sequence[bytes]) -> Generator[tuple[int, int]]:
    """Where each starts and ends."""
    start = 0
    size = 0
    for index, text in enumerate(texts):
        size += len(text)
        if index > start and (index - start == _LINES_PER_REQUEST or size > _BYTES_PER_REQUEST):
            yield start, index
            start = index
            size = len(text)
    if texts:
        yield start, len(texts)
