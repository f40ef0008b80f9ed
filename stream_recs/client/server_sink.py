"""Sends events to a running `serve`."""

import http.client
from urllib.parse import urlencode, urlsplit

import msgspec
import numpy as np

from stream_recs.api.errors import BrokerError, SettingsError
from stream_recs.api.events import Events
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.replies import Rejection

_ANSWER_SECONDS = 60
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class _Reply(msgspec.Struct):
    accepted: int | None = None
    duplicates: int = 0
    ignored: int = 0
    rejected: list[Rejection] = []
    retry: list[int] = []
    error: str = ""


class ServerSink:
    def __init__(self, url: str, key: str | None) -> None:
        try:
            parts = urlsplit(url)
            self._connection = _CONNECTIONS[parts.scheme](parts.hostname or "", parts.port, timeout=_ANSWER_SECONDS)
        except (KeyError, ValueError, http.client.InvalidURL):
            raise SettingsError("url: expected a server's address, such as http://127.0.0.1:8000") from None
        self._name = f"the server at {parts.netloc.rpartition('@')[2]}"
        self._path = parts.path.rstrip("/").removesuffix("/v1/events")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    def close(self) -> None:
        self._connection.close()

    def dry_run(self, rows: Events) -> dict[int, str]:
        found = self.send_events(rows, dry_run=True)
        if found.failure:
            raise BrokerError(f"{found.failure}. Nothing of the file was sent")
        return found.causes

    def send_events(self, events: Events, *, dry_run: bool = False) -> Outcomes:
        """The events are all live, or all rows of one file."""
        path = f"{self._path}/v1/events"
        file = events.file[0]
        if file:
            path = f"{self._path}/v1/rows?{urlencode({'file': msgspec.json.encode(file), 'dry_run': dry_run})}"
        outcome = np.full(len(events), Outcome.UNSENT)
        try:
            self._connection.connect()  # afresh, since one that the server had closed would leave the batch in doubt
            outcome[:] = Outcome.IN_DOUBT
            self._connection.request("POST", path, b"[%s]" % b",".join(encode_lines(events)), self._headers)
            answer = self._connection.getresponse()
            reply = msgspec.json.decode(answer.read(), type=_Reply)
        except (OSError, http.client.HTTPException) as error:
            return Outcomes(outcome, {}, BrokerError(f"{self._name} is unreachable: {error}"))
        except msgspec.MsgspecError:
            reply = _Reply(error="it is not stream-recs")
        finally:
            self._connection.close()
        failure = BrokerError(f"{self._name} answered {answer.status}: {reply.error.partition('; send the')[0]}")
        if reply.accepted is None:
            return Outcomes(outcome if answer.status >= 500 else np.full(len(events), Outcome.UNSENT), {}, failure)

        causes = {rejection.index: rejection.error for rejection in reply.rejected}
        outcome[list(causes)] = Outcome.REJECTED
        # A receipt says how many were duplicates, but not which.
        stored = np.delete(np.arange(len(events)), [*causes, *reply.retry])
        kinds = [Outcome.ACCEPTED, Outcome.DUPLICATE, Outcome.IGNORED]
        outcome[stored] = np.repeat(kinds, [reply.accepted, reply.duplicates, reply.ignored])
        return Outcomes(outcome, causes, failure if reply.retry else None)
