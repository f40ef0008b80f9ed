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

_SPARE_REDIS_SECONDS = 10


class Forwarder:
    """Redis is asked only about events that look bad, so events keep flowing into the topic while it is down."""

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
                types = self._writer.rule().event_types
                if types != self._publisher.types:
                    self._publisher.types = types
                    checked = self._publisher.check(records)
                self._writer.apply(checked.events[:0], Origin(left_out={"rejected": len(checked.rejected)}))
            except (StoreError, SettingsError):
                self._ask_after = time.monotonic() + _SPARE_REDIS_SECONDS
        return self._publisher.send(as_rows(checked, records, file) if file else checked, len(records))
