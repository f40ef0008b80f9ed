"""Sends events to a running `serve`, over HTTP."""

import ssl
from urllib.parse import urlencode, urlsplit

import httpx
import msgspec
import numpy as np

from stream_recs.api.errors import BrokerError, SettingsError
from stream_recs.api.events import Events
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.replies import Rejection

_ANSWER_SECONDS = 60


class _Reply(msgspec.Struct):
    """A receipt or an error. Only a receipt has `accepted`."""

    accepted: int | None = None
    duplicates: int = 0
    ignored: int = 0
    rejected: list[Rejection] = []
    retry: list[int] = []
    error: str = ""


class ServerSink:
    """Posts each batch on a new connection. A kept one that the server had closed would leave the batch in doubt."""

    def __init__(self, url: str, key: str | None) -> None:
        self._url = _base_url(url)
        self._name = f"the server at {urlsplit(self._url).netloc}"
        self._tls = ssl.create_default_context()  # trusts the system's authorities, where httpx would bring its own
        self._headers = {b"Content-Type": b"application/json"}
        if key:
            self._headers[b"Authorization"] = f"Bearer {key}".encode()

    def close(self) -> None:
        """Does nothing, since no connection outlives its batch."""

    def dry_run(self, rows: Events) -> dict[int, str]:
        found = self.send_events(rows, dry_run=True)
        if found.failure:
            raise BrokerError(f"{found.failure}. Nothing of the file was sent")
        return found.causes

    def send_events(self, events: Events, *, dry_run: bool = False) -> Outcomes:
        """Posts events that are all live, or all rows of one file."""
        try:
            response = self._post(events, dry_run=dry_run)
        except httpx.LocalProtocolError:  # its message would quote the key
            return _failed(len(events), Outcome.UNSENT, BrokerError("the key cannot be sent in an HTTP header"))
        except httpx.RequestError as error:
            never_connected = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            outcome = Outcome.UNSENT if never_connected else Outcome.IN_DOUBT
            return _failed(len(events), outcome, BrokerError(f"{self._name} is unreachable: {error}"))
        return self._outcomes(response, len(events))

    def _post(self, events: Events, *, dry_run: bool) -> httpx.Response:
        file = events.file[0]
        if file:
            query = urlencode({"file": msgspec.json.encode(file), "dry_run": dry_run})
            url = f"{self._url}/v1/rows?{query}"
        else:
            url = f"{self._url}/v1/events"
        return httpx.post(
            url,
            content=b"[%s]" % b",".join(encode_lines(events)),
            headers=self._headers,
            timeout=_ANSWER_SECONDS,
            verify=self._tls,
            trust_env=False,  # no proxy variables, and no .netrc
        )

    def _outcomes(self, response: httpx.Response, size: int) -> Outcomes:
        """What the server's response says of each of the `size` events."""
        try:
            reply = msgspec.json.decode(response.content, type=_Reply)
        except msgspec.MsgspecError:
            reply = _Reply(error="it is not stream-recs")
        cause = reply.error.partition("; send the")[0]  # the rest is advice for callers of the HTTP API
        failure = BrokerError(f"{self._name} answered {response.status_code}: {cause}")
        if reply.accepted is None:
            return _failed(size, Outcome.IN_DOUBT if response.status_code >= 500 else Outcome.UNSENT, failure)

        causes = {rejection.index: rejection.error for rejection in reply.rejected}
        outcome = np.full(size, Outcome.IN_DOUBT)
        outcome[list(causes)] = Outcome.REJECTED
        # A receipt says how many were duplicates, but not which.
        stored = np.delete(np.arange(size), [*causes, *reply.retry])
        kinds = [Outcome.ACCEPTED, Outcome.DUPLICATE, Outcome.IGNORED]
        outcome[stored] = np.repeat(kinds, [reply.accepted, reply.duplicates, reply.ignored])
        return Outcomes(outcome, causes, failure if reply.retry else None)


def _failed(size: int, outcome: Outcome, failure: BrokerError) -> Outcomes:
    return Outcomes(np.full(size, outcome), {}, failure)


def _base_url(url: str) -> str:
    """The URL without a login, a query or a final `/v1/events`. httpx would send a login in place of the key."""
    try:
        parts = urlsplit(url)
        address = parts.netloc.rpartition("@")[2]
        path = parts.path.rstrip("/").removesuffix("/v1/events")
        base = f"{parts.scheme}://{address}{path}"
        is_valid = parts.scheme in ("http", "https") and parts.port != 0 and bool(httpx.URL(base).host)
    except (ValueError, httpx.InvalidURL):
        is_valid = False
    if not is_valid:
        raise SettingsError("url: expected a server's address, such as http://127.0.0.1:8000")
    return base
