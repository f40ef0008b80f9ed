"""Live recommendations that learn from every event, exactly once."""

from importlib import import_module
from typing import TYPE_CHECKING

from stream_recs.api.errors import (
    BackupError,
    BrokerError,
    IngestInterrupted,
    InputError,
    LogError,
    SettingsError,
    StoreError,
    StreamRecsError,
)

if TYPE_CHECKING:
    from stream_recs.client.publisher import Publisher
    from stream_recs.client.recommender import Recommender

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
_ON_FIRST_USE = {"Publisher": "stream_recs.client.publisher", "Recommender": "stream_recs.client.recommender"}


def __getattr__(name: str) -> object:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)
