"""With Kafka set, posted events are validated here and applied by a worker."""

import time
from collections.abc import Sequence

import numpy as np

from stream_recs.api.errors import SettingsError, StoreError
from stream_recs.api.events import LogFile
from stream_recs.api.events.rows import as_rows
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.client.publisher import Publisher
from stream_recs.write.batches import Origin
from stream_recs.write.writer import Writer

_RETRY_REDIS_SECONDS = 10  # after Redis fails to answer, it is left alone for this long


class Forwarder:
    """Checks events and sends them to the topic.

    Redis is asked only when some look bad, so events keep flowing while it is down.
    """

    def __init__(self, publisher: Publisher, writer: Writer) -> None:
        self._publisher = publisher
        self._writer = writer
        self._ask_after = 0.0

    def forward(
        self,
        records: Sequence[object],
        is_busy: bool = False,
        file: LogFile | None = None,
        dry_run: bool = False,
    ) -> Outcomes:
        if dry_run:  # the worker rejects the rows that it cannot tell from stored events
            return Outcomes(np.full(len(records), Outcome.ACCEPTED), {})
        checked = self._publisher.check(records)
        if checked.rejected and time.monotonic() >= self._ask_after:
            try:
                # The store may have declared more types since they were last read.
                types = self._writer.rule().event_types
                if types != self._publisher.types:
                    self._publisher.types = types
                    checked = self._publisher.check(records)
                no_events = checked.events[:0]  # only the count of the rejected is stored here
                self._writer.apply(no_events, Origin(left_out={"rejected": len(checked.rejected)}))
            except (StoreError, SettingsError):
                self._ask_after = time.monotonic() + _RETRY_REDIS_SECONDS
        if file:
            checked = as_rows(checked, records, file)
        return self._publisher.send(checked, len(records))
