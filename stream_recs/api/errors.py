"""The errors that callers are meant to handle. Each message names its cause and is fit to show."""

from collections.abc import Sequence
from typing import Any

from stream_recs.api.replies import PartialReceipt


class StreamRecsError(Exception):
    """The base of them all."""


class InputError(StreamRecsError, ValueError):
    """A query or request is wrong. Nothing was changed."""


class AccessError(StreamRecsError):
    """A server does not take the key or token, or not for this call."""


class SettingsError(StreamRecsError):
    """A setting is unknown, out of range or at odds with the stored ones."""


class LogError(StreamRecsError):
    """A file cannot be read as a log, or would count events twice."""


class BackupError(StreamRecsError):
    """A backup cannot be written, or cannot be restored as asked."""


class StoreError(StreamRecsError):
    """Redis cannot serve the call now. It may later."""


class BrokerError(StreamRecsError):
    """Kafka, or the server that events are published to, cannot serve the call now. It may later."""


class TopicError(StreamRecsError):
    """To go on reading the topic would lose events or count them twice. The message names the way out."""


class IngestInterrupted(StoreError):
    """Only some events were stored or sent. `receipt.retry` holds the indexes of those to send again.

    From a client, `events` holds those with ids, so that none can count twice.
    """

    def __init__(self, receipt: PartialReceipt, events: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(receipt.error)
        self.receipt = receipt
        self.events = events
