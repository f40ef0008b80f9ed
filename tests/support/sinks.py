"""Routes into the write path that need no server or broker."""

import json
import time

from stream_recs import Publisher
from stream_recs.api.errors import BrokerError
from stream_recs.api.events import TYPES
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Outcomes


class Direct:
    """A sink that puts what it is sent straight into the write path, and may fail after some sends.

    With `blind`, it is like Kafka, which cannot say beforehand what the store holds.
    """

    def __init__(self, recs, sends=-1, blind=False):
        self._writer, self._left, self._blind, self.times = recs.writer(), sends, blind, []

    def dry_run(self, rows):
        return {} if self._blind else self._ingest(rows, dry_run=True).causes

    def send_events(self, events):
        outcomes = self._ingest(events)
        self._left -= 1
        self.times.append(time.monotonic())
        return outcomes if self._left else Outcomes(outcomes.outcome, {}, BrokerError("cut"))

    def _ingest(self, events, **options):
        return self._writer.ingest(list(map(json.loads, encode_lines(events))), file=events.file[0], **options)


def publisher_to(recs, sink=None, **options):
    return Publisher(sink or Direct(recs, **options), TYPES, recs.settings)
