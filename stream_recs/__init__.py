"""Live recommendations that learn from every event, exactly once."""

from stream_recs.errors import InputError, SettingsError, StoreError, StreamRecsError
from stream_recs.recommender import Recommender

__version__ = "0.1.0"
__all__ = ["InputError", "Recommender", "SettingsError", "StoreError", "StreamRecsError"]
