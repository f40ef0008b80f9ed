"""Events: what they hold, and the one place where they are validated."""

from stream_recs.api.events.batch import FIELDS, IMPRESSION, TYPES, Events, LogFile
from stream_recs.api.events.validation import Checked, check_columns, check_records
from stream_recs.api.readers import PLACEHOLDER_USERS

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
