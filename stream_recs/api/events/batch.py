"""Events, held as columns. Each field that users send is declared here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct

from stream_recs.api import readers
from stream_recs.api.events import money
from stream_recs.api.events.precision import Precision
from stream_recs.api.fields import AMOUNT, ID, TIME, TRUTH, Field
from stream_recs.arrays import Array, Counts, Digests, Floats, Indexes, Integers, Mask, Texts, Times

IMPRESSION = "impression"
TYPES = ("click", "play", "skip", "purchase", "refund", "save", "share", "like", "dislike", "rate", "clear", IMPRESSION)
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
    respelled: bool = False  # version 0.1 read its users or items as other ids


def _sent(*arguments: Any, **options: Any) -> Any:
    """Declares a `Field` that users send."""
    return field(metadata={"declared": Field(*arguments, **options)})


@dataclass(frozen=True, slots=True, kw_only=True)
class Events:
    """One array for each field, with a value for each event. An absent number is NaN, and an absent id None."""

    user: Texts = _sent(
        "Who did it.",
        ID,
        readers.read_user,
        column_names="userid visitorid personid customerid memberid",
        is_required=True,
        needs="placeholders",
    )
    item: Texts = _sent(
        "What it was done to.",
        ID,
        readers.read_id,
        column_names="itemid movieid productid contentid stockcode sku articleid trackid songid videoid artistid",
        is_required=True,
    )
    type: Texts = _sent(
        f"One of {', '.join(TYPES)}, or a type that the settings declare.",
        {"type": "string"},
        readers.read_type,
        column_names="event eventtype eventname",
        is_required=True,
        needs="types",
    )
    time: Times = _sent(  # 0 until `timed` has given a time to those that came without
        "ISO 8601 or a Unix time. By default, that of arrival.",
        TIME,
        readers.read_event_time,
        np.int64,
        "timestamp invoicedate eventtime datetime orderdate",
        needs="now",
    )
    id: Texts = _sent(
        "Makes a retry safe: the same user, item, type and id count once.",
        ID,
        readers.read_optional_id,
        column_names="eventid",
    )
    seconds: Floats = _sent("The time spent on the page, or played.", AMOUNT, readers.read_amount, float)
    duration: Floats = _sent("The item's full length, in seconds.", AMOUNT, readers.read_duration, float)
    quantity: Floats = _sent(
        "Plays, visits or units. By default 1.",
        {"type": "number", "exclusiveMinimum": 0},
        readers.read_quantity,
        float,
        "qty",
    )
    value: Floats = _sent(
        "The rating of a rate event, from 0 to 5.",
        {"type": "number"},
        readers.read_rating,
        float,
        "rating eventvalue stars",
        only_of_type="rate",
    )
    gift: Mask = _sent("Whether a purchase is for someone else.", TRUTH, readers.read_flag, bool, "isgift")
    list: Texts = _sent(
        "The id of the list in which the item was met.", {"type": "string"}, readers.read_list, column_names="listid"
    )
    price: Floats = _sent(
        "That of one unit of a purchase.",
        AMOUNT,
        money.read_price,
        float,
        "unitprice itemprice lineitemprice",
        only_of_type="purchase",
    )
    currency: Texts = _sent(
        "The price's, such as EUR.", {"type": "string"}, money.read_currency, column_names="currencycode"
    )

    # The write path's own columns.
    precision: Integers
    file: Array  # a row's `LogFile`; None for a live event
    ordinal: Counts  # 1 for a row, 2 for a second one like it in the same file, and so on; 0 for a live event
    sender: Digests  # of the merged guest who sent it; 0 for the user's own

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Mask | Indexes | slice) -> Self:
        return type(self)(**{column: getattr(self, column)[which] for column in _COLUMNS})

    def only(self, indexes: Indexes) -> Self:
        """The events at some distinct, rising indexes. Nothing is copied if those are all."""
        return self if len(indexes) == len(self) else self[indexes]

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(**{column: np.concatenate([getattr(batch, column) for batch in batches]) for column in _COLUMNS})

    @property
    def undated(self) -> Mask:
        marks: Mask = self.precision == Precision.UNDATED.value
        return marks

    @property
    def unreadable(self) -> Mask:
        """Marks the events with a list, a price or a currency that could not be read. They go in without it."""
        marks: Mask = (self.price == money.UNREADABLE_PRICE) | (self.currency == money.UNREADABLE_CURRENCY)
        marks |= self.list == readers.UNREADABLE_LIST
        return marks

    def timed(self, time: int | Times, *, undated: bool = False) -> Self:
        """Gives `time` to the live events that have none. With `undated`, they count as rows with no time."""
        absent = (self.time == 0) & (self.ordinal == 0)
        precision = Precision.UNDATED if undated else Precision.ARRIVAL
        return replace(
            self,
            time=np.where(absent, time, self.time),
            precision=np.where(absent, np.int8(precision), self.precision),
        )

    def without_times(self) -> Self:
        """These events as undated rows, which all sort at the last of their times."""
        time = np.full(len(self), self.time.max(initial=0))
        return replace(self, time=time, precision=np.full(len(self), Precision.UNDATED, np.int8))

    def of_file(self, file: LogFile, ordinal: Counts) -> Self:
        """These events as rows of a file."""
        precision = np.where(self.time == 0, np.int8(Precision.UNDATED), np.int8(file.precision))
        return replace(self, file=np.broadcast_to(np.array(file), len(self)), ordinal=ordinal, precision=precision)


_COLUMNS = [column.name for column in fields(Events)]
FIELDS: dict[str, Field] = {column.name: column.metadata["declared"] for column in fields(Events) if column.metadata}
