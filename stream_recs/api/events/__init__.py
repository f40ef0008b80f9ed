"""Events: what they hold, and the one place where they are validated."""

from stream_recs.api.events.batch import FIELDS, IMPRESSION, TYPES, Events, LogFile
from stream_recs.api.events.readers import PLACEHOLDER_USERS
from stream_recs.api.events.validation import Checked, check_columns, check_records

__all__ = [
    "FIELDS",
    "IMPRESSION",
    "PLACEHOLDER_USERS",
    "TYPES",
    "Checked",
    "Events",
    "LogFile",
    "check_columns",
    "check_records",
]
