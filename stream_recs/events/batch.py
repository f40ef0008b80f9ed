"""Valid events, held as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from stream_recs.arrays import Array

TYPES = ("click", "play", "skip", "purchase", "refund", "save", "share", "like", "dislike", "rate", "clear")
FIELDS = ("user", "item", "type", "time", "id", "seconds", "duration", "quantity", "value", "gift")
PUBLISHED = ("_log_key", "_log_row")  # `publish` adds these to a file's rows: which file, and which of its events


@dataclass(frozen=True, slots=True)
class Events:
    """One array per field, one place per event. An absent number is NaN, an absent id None."""

    user: Array
    item: Array
    type: Array
    time: Array  # microseconds since 1970; 0 until `timed` has given a time to those that came without
    id: Array
    seconds: Array
    duration: Array
    quantity: Array
    value: Array
    gift: Array
    undated: Array
    log_key: Array
    log_row: Array

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(*(getattr(self, column)[which] for column in _COLUMNS))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(batch, column) for batch in batches]) for column in _COLUMNS))

    def timed(self, time: int | Array, *, undated: bool = False) -> Self:
        """Gives `time` to the events that have none: their arrival if live, their file's if `undated`."""
        absent = (self.time == 0) & (undated | ~self.log_key.astype(bool))
        return replace(self, time=np.where(absent, time, self.time), undated=self.undated | (absent & undated))


_COLUMNS = [field.name for field in fields(Events)]
