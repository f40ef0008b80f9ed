"""The bodies that were posted to /v1/events, stored as one batch and answered one by one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from stream_recs.api.errors import StreamRecsError
from stream_recs.api.events import LogFile
from stream_recs.api.events.decoding import TooMany, decode_body
from stream_recs.api.outcomes import Outcome, Outcomes
from stream_recs.api.replies import Receipt
from stream_recs.client.recommender import Recommender
from stream_recs.server.limits import EVENTS_PER_CALL
from stream_recs.server.threads import WAIT_SECONDS

_FEW = 4


class Destination(Protocol):
    def __call__(
        self,
        records: Sequence[object],
        is_busy: bool = False,
        file: LogFile | None = None,
        dry_run: bool = False,
    ) -> Outcomes:
        """`crowded` says that the batch is from many callers."""


class RowsBody(bytes):
    """A body that was posted to /v1/rows."""

    file: LogFile
    dry_run: bool


class PublicBody(bytes):
    """A body that came with the events key."""


class Unreadable(NamedTuple):
    status: int
    cause: str

    @classmethod
    def of(cls, error: ValueError) -> "Unreadable":
        return cls(413 if isinstance(error, TooMany) else 400, f"body: {error}")


Answer = Receipt | Unreadable


def answers(bodies: Sequence[bytes], store: Destination) -> list[Answer]:
    records: list[object] = []
    spans: list[slice | Answer] = []
    for body in bodies:
        start = len(records)
        try:
            own = _records_in(body)
        except ValueError as error:
            spans.append(Unreadable.of(error))
            continue
        if isinstance(body, RowsBody):
            spans.append(store(own, file=body.file, dry_run=body.dry_run).receipt(0, len(own)))
        else:
            records += own
            spans.append(slice(start, len(records)))
    outcomes = store(records, len(bodies) > _FEW) if records else Outcomes(np.empty(0), {})
    return [outcomes.receipt(span.start, span.stop) if isinstance(span, slice) else span for span in spans]


def _records_in(body: bytes) -> list[object]:
    records = decode_body(body)
    if isinstance(body, PublicBody) and len(records) > EVENTS_PER_CALL:
        raise TooMany(f"more than {EVENTS_PER_CALL:,} events, the limit of the events key: send smaller batches")
    return records


def destination(recs: Recommender) -> Destination:
    if not recs.settings.kafka:
        import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

        return recs.writer(WAIT_SECONDS).ingest
    from stream_recs.client.publisher import Publisher
    from stream_recs.server.forwarding import Forwarder

    return Forwarder(Publisher.from_settings(recs.settings), recs.writer(patience=0)).forward


def failing(outcome: Outcome, cause: str) -> Destination:
    def fail(records: Sequence[object], *_: object, **__: object) -> Outcomes:
        return Outcomes(np.full(len(records), outcome), {}, StreamRecsError(cause))

    return fail
