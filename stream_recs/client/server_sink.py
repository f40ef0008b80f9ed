"""Sends events to a running `serve`, over HTTP."""

import ssl
from urllib.parse import urlencode, urlsplit

import msgspec
import numpy as np
import urllib3

from stream_recs.api.errors import BrokerError
from stream_recs.api.events import Events
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.replies import RETRY_ADVICE, Rejection
from stream_recs.client.exchanges import Endpoint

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
        self._endpoint = Endpoint(url, key, _ANSWER_SECONDS, retries=0)
        self._name = f"the server at {urlsplit(self._endpoint.origin).netloc}"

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
        except urllib3.exceptions.HTTPError as error:
            never_connected = isinstance(error, urllib3.exceptions.ConnectTimeoutError) or isinstance(
                error.args[0], ssl.SSLCertVerificationError
            )
            outcome = Outcome.UNSENT if never_connected else Outcome.IN_DOUBT
            return _failed(len(events), outcome, BrokerError(f"{self._name} is unreachable: {error}"))
        return self._outcomes(response, len(events))

    def _post(self, events: Events, *, dry_run: bool) -> urllib3.BaseHTTPResponse:
        file = events.file[0]
        path = (
            f"/v1/rows?{urlencode({'file': msgspec.json.encode(file), 'dry_run': dry_run})}" if file else "/v1/events"
        )
        body = b"[%s]" % b",".join(encode_lines(events))
        with urllib3.connection_from_url(self._endpoint.origin, retries=False, timeout=_ANSWER_SECONDS) as pool:
            return pool.urlopen("POST", self._endpoint.prefix + path, body, self._endpoint.headers, redirect=False)

    def _outcomes(self, response: urllib3.BaseHTTPResponse, size: int) -> Outcomes:
        """What the server's response says of each of the `size` events."""
        try:
            reply = msgspec.json.decode(response.data, type=_Reply)
        except msgspec.MsgspecError:
            reply = _Reply(error="it is not stream-recs")
        cause = reply.error.partition(RETRY_ADVICE)[0]
        failure = BrokerError(f"{self._name} answered {response.status}: {cause}")
        if reply.accepted is None:
            return _failed(size, Outcome.IN_DOUBT if response.status >= 500 else Outcome.UNSENT, failure)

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
