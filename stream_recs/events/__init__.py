"""Events: what they hold, and the one place where they are validated."""

from stream_recs.events.batch import FIELDS, TYPES, Events
from stream_recs.events.validation import Checked, check_columns, check_records

__all__ = ["FIELDS", "TYPES", "Checked", "Events", "check_columns", "check_records"]
