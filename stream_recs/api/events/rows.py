"""Rows of a file that `publish` has sent. Only their own route, or a record's header, says that they are rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from stream_recs.api.events.batch import LogFile
from stream_recs.api.events.validation import Checked

_MOST_ALIKE = 2**31 - 1


def decode_file(text: str | bytes) -> LogFile:
    try:
        return msgspec.json.decode(text, type=LogFile)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise ValueError(f"file: does not describe a file as `publish` does: {error}") from None


def as_rows(checked: Checked, records: Sequence[Any], file: LogFile) -> Checked:
    """The events that were checked from these records, as rows of the file."""
    ordinals = [records[index].get("ordinal") for index in checked.indexes.tolist()]
    is_valid = np.array([type(ordinal) is int and 0 < ordinal <= _MOST_ALIKE for ordinal in ordinals], bool)
    causes = dict.fromkeys(checked.indexes[~is_valid].tolist(), "ordinal: must be a whole number from 1")
    events = checked.events[is_valid].of_file(file, np.array(ordinals, object)[is_valid].astype(np.int32))
    return replace(checked, events=events, indexes=checked.indexes[is_valid], rejected=checked.rejected | causes)
