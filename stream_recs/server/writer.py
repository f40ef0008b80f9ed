"""Posted events are stored by a process of their own, so that no query waits for Python's lock meanwhile.

This file also runs as that process.
"""

import gc
import logging
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Protocol

import numpy as np

from stream_recs.api.errors import StreamRecsError
from stream_recs.api.events import LogFile
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.settings import Settings
from stream_recs.client.recommender import Recommender
from stream_recs.server.child import Channel, Child, work_for_server
from stream_recs.server.posts import Answer, Post, Unreadable
from stream_recs.server.threads import WAIT_SECONDS
from stream_recs.server.turns import turn
from stream_recs.store.guard import LossDetector

log = logging.getLogger("stream_recs.server")
_END_SECONDS = 3


class Destination(Protocol):
    def __call__(
        self, records: Sequence[object], is_busy: bool = False, file: LogFile | None = None, dry_run: bool = False
    ) -> Outcomes:
        """`is_busy` says that many callers are waiting."""


class WriterProcess:
    """For one thread at a time. If the process dies or sticks, the next batch starts another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guard: LossDetector | None = None
        self._start()

    @property
    def pid(self) -> int:
        return self._child.pid

    def open(self, guard: LossDetector | None = None) -> None:
        """Returns once the process is ready, or raises what kept it from starting."""
        self._guard = guard
        self._child.ask((self._settings, guard))

    def store(self, posts: Sequence[Post], is_busy: bool = False) -> list[Answer]:
        fate = Outcome.UNSENT
        try:
            if self._child.has_ended:
                self.close()
                self._start()
                self.open(self._guard)
            fate = Outcome.IN_DOUBT
            found: list[Answer] = self._child.ask((posts, is_busy))
            return found
        except (StreamRecsError, OSError) as error:
            self.close()
            return failed(posts, fate, str(error))

    def close(self) -> None:
        self._child.close(_END_SECONDS)

    def _start(self) -> None:
        self._child = Child(__name__, "stores events")


def _serve(channel: Channel) -> None:
    settings, guard = channel.receive()
    with Recommender.from_settings(settings) as recs, ThreadPoolExecutor(1, "compaction") as aside:
        recs.guard = guard
        store = _destination(recs, aside)
        gc.freeze()
        channel.send(None)
        while True:
            posts, is_busy = channel.receive()
            try:
                found = answers(posts, store, is_busy)
            except Exception:
                log.exception("storing a batch failed")
                found = failed(posts, Outcome.IN_DOUBT, "storing failed: the server's log has the cause")
            channel.send(found)


def _destination(recs: Recommender, aside: Executor) -> Destination:
    """The write path, or with Kafka the topic."""
    if not recs.settings.kafka:
        import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

        writer = recs.writer(WAIT_SECONDS)
        writer.turn = turn
        writer.aside = aside
        return writer.ingest
    from stream_recs.client.publisher import Publisher
    from stream_recs.server.forwarding import Forwarder

    return Forwarder(Publisher.from_settings(recs.settings), recs.writer(patience=0)).forward


def answers(posts: Sequence[Post], store: Destination, is_busy: bool = False) -> list[Answer]:
    """Stores the live events of all the posts as one batch, and answers each post for its own."""
    records: list[object] = []
    spans: list[slice | Answer] = []
    for post in posts:
        try:
            own = post.records()
        except ValueError as error:
            spans.append(Unreadable.of(error))
            continue
        if post.file:
            spans.append(store(own, file=post.file, dry_run=post.dry_run).receipt(0, len(own)))
        else:
            spans.append(slice(len(records), len(records) + len(own)))
            records += own
    outcomes = store(records, is_busy) if records else Outcomes.unsent(0)
    return [outcomes.receipt(span.start, span.stop) if isinstance(span, slice) else span for span in spans]


def failed(posts: Sequence[Post], outcome: Outcome, cause: str) -> list[Answer]:
    """The answers to posts whose events all have this outcome."""

    def fail(records: Sequence[object], *_: object, **__: object) -> Outcomes:
        return Outcomes(np.full(len(records), outcome), {}, StreamRecsError(cause))

    return answers(posts, fail)


if __name__ == "__main__":
    work_for_server(_serve)
