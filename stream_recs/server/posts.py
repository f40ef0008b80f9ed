"""What was posted to /v1/events or /v1/rows, and its answer, as they pass to and from the writer's process."""

from typing import NamedTuple

from stream_recs.api.decoding import TooMany, decode_body
from stream_recs.api.events import LogFile
from stream_recs.api.replies import Receipt
from stream_recs.server.limits import EVENTS_PER_CALL
from stream_recs.server.tokens import as_event_of


class Post(NamedTuple):
    body: bytes
    is_public: bool = False  # whether it came with the events key
    file: LogFile | None = None  # if it holds rows of a file
    dry_run: bool = False
    token_user: str | None = None
    may_buy: bool = False  # whether a token may send purchases

    def records(self) -> list[object]:
        records = decode_body(self.body)
        if self.is_public and len(records) > EVENTS_PER_CALL:
            raise TooMany(f"more than {EVENTS_PER_CALL:,} events, the limit of the events key: send smaller batches")
        return [as_event_of(self.token_user, self.may_buy, one) for one in records] if self.token_user else records


class Unreadable(NamedTuple):
    status: int
    cause: str

    @classmethod
    def of(cls, error: ValueError) -> "Unreadable":
        return cls(413 if isinstance(error, TooMany) else 400, f"body: {error}")


Answer = Receipt | Unreadable
