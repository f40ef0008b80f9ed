"""Holds events, and sends them in batches from a thread of its own."""

import atexit
import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, cast

from stream_recs.api import readers
from stream_recs.api.errors import InputError, StoreError, StreamRecsError
from stream_recs.api.replies import Receipt
from stream_recs.client.bodies import Lines, event_lines
from stream_recs.client.calls import Dicts, Frame, as_records, is_table

log = logging.getLogger("stream_recs.client")
_PAUSE_SECONDS = 0.2  # between batches
_PAUSE_AFTER_FAILURE_SECONDS = 5


class EventBuffer:
    """An event stays here until the server has answered for it. What the server rejects is logged."""

    def __init__(self, send: Callable[[Lines], Receipt], size: int) -> None:
        self._send = send
        self._size = size
        self._texts: list[bytes] = []
        self._changing = threading.Lock()
        self._sending = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def add(self, events: Dicts | Frame) -> None:
        lines = event_lines(events if is_table(events) else _timed(cast(Dicts, events)))
        for rejection in lines.rejected:
            raise InputError(f"events[{rejection.index}]: {rejection.error}")
        with self._changing:
            if self._closed.is_set():
                raise InputError("the client is closed")
            if len(self._texts) + len(lines.texts) > self._size:
                raise StoreError(f"the buffer of {self._size:,} events is full, so these were not taken")
            self._texts += lines.texts
            if not self._thread:
                self._thread = threading.Thread(target=self._keep_sending, name="stream-recs events", daemon=True)
                self._thread.start()
                atexit.register(self._close_at_exit)

    def flush(self) -> None:
        with self._sending:
            texts = self._texts.copy()
            receipt = self._send(Lines(texts, list(range(len(texts))), []))
            with self._changing:
                del self._texts[: len(texts)]
        for rejection in receipt.rejected:
            log.error("an event was rejected: %s", rejection.error)

    def close(self) -> None:
        with self._changing:
            self._closed.set()
        atexit.unregister(self._close_at_exit)
        self.flush()

    def _keep_sending(self) -> None:
        pause = _PAUSE_SECONDS
        while not self._closed.wait(pause):
            try:
                self.flush()
                pause = _PAUSE_SECONDS
            except StreamRecsError as error:
                log.warning("%d events wait to be sent: %s", len(self._texts), error)
                pause = _PAUSE_AFTER_FAILURE_SECONDS

    def _close_at_exit(self) -> None:
        try:
            self.close()
        except StreamRecsError as error:
            log.error("%d events were not sent: %s", len(self._texts), error)


def _timed(events: Dicts) -> list[Mapping[str, Any]]:
    """An event with no time gets the present one."""
    now = time.time()
    return [{**one, "time": now} if _lacks_time(one) else one for one in as_records(events)]


def _lacks_time(event: object) -> bool:
    return isinstance(event, Mapping) and not readers.plain_value(event.get("time"))
