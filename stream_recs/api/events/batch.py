"""Valid events, held as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from stream_recs.api.events.precision import Precision
from stream_recs.arrays import Array

TYPES = ("click", "play", "skip", "purchase", "refund", "save", "share", "like", "dislike", "rate", "clear")
FIELDS = ("user", "item", "type", "time", "id", "seconds", "duration", "quantity", "value", "gift")
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,32}\Z")]


class LogFile(Struct, frozen=True, cache_hash=True):
    """What the write path is told of the file that some rows come from. It travels beside them, never in them."""

    run: Digest  # random, and another each time that the file is read
    precision: Annotated[int, Meta(ge=0, le=int(Precision.DAY))]  # of its dated rows
    partly_dated: bool
    as_new: bool  # rows that cannot be told from stored events are to be taken as new
    content: Digest  # of its undated rows, in any order
    heads: Annotated[tuple[Digest, ...], Meta(max_length=16)]  # of the first of them, the first two, and so on
    first_row: Digest  # before any mapping
    first_event: Digest  # the user, item, type and time that the mapping made of that row, if any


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
    precision: Array
    file: Array  # a row's `LogFile`; None for a live event
    ordinal: Array  # 1 for a row, 2 for a second one like it in the same file, and so on; 0 for a live event
    sender: Array  # a digest of the merged guest who sent it; 0 for the user's own

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(*(getattr(self, column)[which] for column in _COLUMNS))

    def only(self, indexes: Array) -> Self:
        """The events at some distinct, rising places. Nothing is copied if those are all."""
        return self if len(indexes) == len(self) else self[indexes]

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(batch, column) for batch in batches]) for column in _COLUMNS))

    @property
    def undated(self) -> Array:
        marks: Array = self.precision == Precision.UNDATED.value
        return marks

    def timed(self, time: int | Array, *, undated: bool = False) -> Self:
        """Gives `time` to the live events that have none. With `undated`, they count as rows with no time."""
        absent = (self.time == 0) & (self.ordinal == 0)
        precision = Precision.UNDATED if undated else Precision.ARRIVAL
        return replace(
            self,
            time=np.where(absent, time, self.time),
            precision=np.where(absent, np.int8(precision), self.precision),
        )

    def of_file(self, file: LogFile, ordinal: Array) -> Self:
        """These events as rows of a file."""
        precision = np.where(self.time == 0, np.int8(Precision.UNDATED), np.int8(file.precision))
        return replace(self, file=np.broadcast_to(np.array(file), len(self)), ordinal=ordinal, precision=precision)


_COLUMNS = [field.name for field in fields(Events)]
