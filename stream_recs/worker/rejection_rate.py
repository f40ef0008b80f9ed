"""Tells the operator when nearly all that a worker reads is rejected."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable

_FEWEST_EVENTS = 20
_NEARLY_ALL = 0.9
_QUIET_SECONDS = 60

log = logging.getLogger("stream_recs.worker")


class RejectionRate:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._events = 0
        self._causes: Counter[str] = Counter()
        self._warned = -math.inf

    def note(self, events: int, causes: Iterable[str]) -> None:
        """Counts a batch of events and its rejections. It warns at most once a minute."""
        self._events += events
        self._causes.update(cause.partition(":")[0] for cause in causes)  # what follows may quote an event
        if self._events < _FEWEST_EVENTS:
            return
        rejected = self._causes.total()
        if rejected >= _NEARLY_ALL * self._events and time.monotonic() - self._warned > _QUIET_SECONDS:
            self._warned = time.monotonic()
            log.warning(
                "nearly all events are rejected, %d of the last %d (most often: %s). "
                "Check the topic's format and the mapping; each cause is in %s.rejected",
                rejected,
                self._events,
                self._causes.most_common(1)[0][0],
                self._topic,
            )
        self._events = 0
        self._causes.clear()
