"""Leases, which lapse in seconds if their holder dies or stalls."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stream_recs.api.errors import StoreError
from stream_recs.store.connection.client import Connection

_SECONDS = 5


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.holder = secrets.token_hex(8)
        self._held: set[str] = set()

    @contextmanager
    def hold(self, key: str, *, wait: bool) -> Iterator[bool]:
        """Takes the lease `key` for the block, and yields whether it got it. With `wait`, it always does."""
        if key in self._held:
            yield True
            return
        while not self._take(key, _SECONDS):
            if not wait:
                yield False
                return
            time.sleep(0.005)
        finished = threading.Event()
        renewing = threading.Thread(target=self._renew, args=(key, finished), daemon=True)
        renewing.start()
        self._held.add(key)
        try:
            yield True
        finally:
            self._held.remove(key)
            finished.set()
            renewing.join()
            with suppress(StoreError):
                self._take(key, 0)

    def _renew(self, key: str, finished: threading.Event) -> None:
        while not finished.wait(_SECONDS / 4):
            with suppress(StoreError):
                self._take(key, _SECONDS)

    def _take(self, key: str, seconds: int) -> bool:
        return bool(self._connection.script("hold", [key], [self.holder, seconds * 1000], even_if_full=True))
