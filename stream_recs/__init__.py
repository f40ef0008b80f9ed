"""Live recommendations that learn from every event, exactly once."""

from importlib import import_module
from typing import TYPE_CHECKING

from stream_recs.api.errors import (
    AccessError,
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
    from stream_recs.api.tokens import mint_token
    from stream_recs.client.awaiting import AsyncClient
    from stream_recs.client.blocking import Client
    from stream_recs.client.publisher import Publisher
    from stream_recs.client.recommender import Recommender
    from stream_recs.evaluation.calling import evaluate

__version__ = "0.2.0"
__all__ = [
    "AccessError",
    "AsyncClient",
    "BackupError",
    "BrokerError",
    "Client",
    "IngestInterrupted",
    "InputError",
    "LogError",
    "Publisher",
    "Recommender",
    "SettingsError",
    "StoreError",
    "StreamRecsError",
    "evaluate",
    "mint_token",
]
_ON_FIRST_USE = {
    "AsyncClient": "client.awaiting",
    "Client": "client.blocking",
    "Publisher": "client.publisher",
    "Recommender": "client.recommender",
    "evaluate": "evaluation.calling",
    "mint_token": "api.tokens",
}


def __getattr__(name: str) -> object:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
