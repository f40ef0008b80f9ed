"""Live recommendations that learn from every event, exactly once."""

from typing import TYPE_CHECKING

from stream_recs.errors import (
    BackupError,
    BrokerError,
    IngestInterrupted,
    InputError,
    LogError,
    SettingsError,
    StoreError,
    StreamRecsError,
)
from stream_recs.recommender import Recommender

if TYPE_CHECKING:
    from stream_recs.publishing.publisher import Publisher

__version__ = "0.1.0"
__all__ = [
    "BackupError",
    "BrokerError",
    "IngestInterrupted",
    "InputError",
    "LogError",
    "Publisher",
    "Recommender",
    "SettingsError",
    "StoreError",
    "StreamRecsError",
]


def __getattr__(name: str) -> "type[Publisher]":
    if name != "Publisher":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stream_recs.publishing.publisher import Publisher  # only now, so that queries start quickly

    return Publisher
