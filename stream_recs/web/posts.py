"""The bodies that were posted to /v1/events, stored as one batch and answered one by one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_recs.errors import StreamRecsError
from stream_recs.events.decoding import TooMany, decode_body
from stream_recs.outcomes import Outcome, Outcomes
from stream_recs.recommender import Recommender
from stream_recs.replies import Receipt
from stream_recs.web.lanes import WAIT_SECONDS
from stream_recs.web.limits import EVENTS_PER_CALL

Destination = Callable[[Sequence[object], bool], Outcomes]  # is told whether the batch is from a crowd of callers
_FEW = 4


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
    spans: list[tuple[int, int] | Unreadable] = []
    for body in bodies:
        start = len(records)
        try:
            records += _records_in(body)
            spans.append((start, len(records)))
        except ValueError as error:
            spans.append(Unreadable.of(error))
    outcomes = store(records, len(bodies) > _FEW) if records else Outcomes(np.empty(0), {})
    return [span if isinstance(span, Unreadable) else outcomes.receipt(*span) for span in spans]


def _records_in(body: bytes) -> list[object]:
    records = decode_body(body)
    if isinstance(body, PublicBody) and len(records) > EVENTS_PER_CALL:
        raise TooMany(f"more than {EVENTS_PER_CALL:,} events, the limit of the events key: send smaller batches")
    return records


def destination(recs: Recommender) -> Destination:
    if not recs.settings.kafka:
        import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

        return recs.writer(WAIT_SECONDS).ingest
    from stream_recs.publishing.publisher import Publisher
    from stream_recs.web.forwarding import Forwarder

    return Forwarder(Publisher.from_settings(recs.settings), recs.writer(patience=0)).forward


def failing(outcome: Outcome, cause: str) -> Destination:
    return lambda records, _: Outcomes(np.full(len(records), outcome), {}, StreamRecsError(cause))
