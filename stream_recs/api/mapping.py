"""The mapping's options. The `[mapping]` settings and the flags of the commands that read logs both come from here."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar

import msgspec
from msgspec import Meta

from stream_recs.api.errors import InputError
from stream_recs.api.events import FIELDS
from stream_recs.api.options import explained
from stream_recs.api.steering import read_condition
from stream_recs.api.times import DAY, HOUR, SECOND

Source = str | int | None
Unit = Literal["ms", "s", "min", "h", "d"]
SECONDS_IN: dict[Unit, float] = {"ms": 0.001, "s": 1, "min": 60, "h": HOUR / SECOND, "d": DAY / SECOND}
TIME_FORMATS = ("day-first", "month-first", "unix", "excel")
_COLUMN_OF = {"type": "`type`; or one type for every row, such as purchase"}
_SCALE = re.compile(r"(-?\d+(?:\.\d+)?) *(?:-|\.\.|to) *(-?\d+(?:\.\d+)?)")


def column_for(meaning: str) -> Meta:
    return Meta(description=f"The column of {meaning}.", title="COLUMN")


def check_conditions(**by_option: str | None) -> None:
    for option, text in by_option.items():
        try:
            if text is not None:
                read_condition(text)
        except ValueError as cause:
            raise ValueError(f"{option}: {cause}") from None


class FormatOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How a file's text is read, whatever it holds."""

    time_format: Annotated[
        str | None,
        Meta(description=f"A pattern such as '%d/%m/%Y %H:%M', or {', '.join(TIME_FORMATS)}.", title="FORMAT"),
    ] = None
    time_zone: Annotated[
        str | None, Meta(description="Of times that name none, such as Europe/Paris. Default: UTC.", title="ZONE")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, Meta(description="The decimal mark.", title="point|comma")] = (
        None
    )
    encoding: Annotated[str, Meta(description="Such as cp1252 or utf-16. Default: UTF-8.", title="NAME")] = "utf-8"
    separator: Annotated[str | None, Meta(description="Between columns; 'tab' for a tab.", title="TEXT")] = None
    header: Annotated[bool | None, Meta(description="Whether a row names the columns.")] = None
    where: Annotated[
        str | None,
        Meta(description="Take only the rows for which this condition on their columns is true.", title="CONDITION"),
    ] = None
    empty: Annotated[
        dict[str, str], Meta(description="Values that mean an empty cell, such as user=0|guest.", title="FIELD=VALUE")
    ] = {}
    group: Annotated[Source, column_for("the order or product that several rows belong to")] = None
    shared: Annotated[
        tuple[str, ...], Meta(description="A column that only one row of each group may fill, for all.", title="COLUMN")
    ] = ()

    def __post_init__(self) -> None:
        try:
            # Some codecs that Python knows are not for text, or work only one way.
            "".encode(self.encoding)
            b"xxxx".decode(self.encoding, "ignore").encode()
        except (LookupError, ValueError):
            raise ValueError(f"encoding: {self.encoding!r} is unknown; try utf-8, cp1252 or utf-16") from None
        if self.time_format and self.time_format not in TIME_FORMATS and not re.search("%[YyGcx]", self.time_format):
            raise ValueError(
                f"time_format: expected a pattern with a year, such as '%d/%m/%Y %H:%M', or {', '.join(TIME_FORMATS)}"
            )
        if self.separator is not None and (not self.separator or set(self.separator) & set('"\r\n')):
            raise ValueError("separator: cannot be empty, a quote or a line break")
        _ = self.zone  # raises if the zone is unknown
        check_conditions(where=self.where)

    @property
    def zone(self) -> tzinfo:
        if not self.time_zone:
            return UTC
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"time_zone: {self.time_zone!r} is unknown; use a name such as Europe/Paris") from None

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = msgspec.structs.asdict(type(self)())
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value != defaults[name]}


if TYPE_CHECKING:

    class _Columns(FormatOptions, frozen=True):
        def __getattr__(self, field: str) -> Source: ...

else:  # an option for each field of an event, which names its column
    _Columns = msgspec.defstruct(
        "_Columns",
        [(name, Annotated[Source, column_for(_COLUMN_OF.get(name, f"`{name}`"))], None) for name in FIELDS],
        bases=(FormatOptions,),
        frozen=True,
        kw_only=True,
    )


class MappingOptions(_Columns, frozen=True, kw_only=True):
    """A column is a name, a position from 1, or a path such as `a.b`. `a|b` is the first that is filled, `a+b` joins
    two, and "" is no column.
    """

    constant: Annotated[
        dict[str, str | float],
        Meta(description="A value for a field that is empty or has no column.", title="FIELD=VALUE"),
    ] = {}
    rename_type: Annotated[dict[str, str], Meta(description="Read one type as another.", title="OLD=NEW")] = {}
    type_where: Annotated[
        dict[str, str],
        Meta(description="Give a type to the rows for which a condition is true.", title="TYPE=CONDITION"),
    ] = {}
    expect: Annotated[str | None, Meta(description="Reject the rows for which this is false.", title="CONDITION")] = (
        None
    )
    baskets: Annotated[bool | None, Meta(description="Each line is one shopper's items.")] = None
    skip_type: Annotated[tuple[str, ...], Meta(description="Pass over the rows of this type.", title="TYPE")] = ()
    skip_itemless: Annotated[bool | None, Meta(description="Pass over the rows that have no item.")] = None
    skip_userless: Annotated[bool | None, Meta(description="Pass over the rows that have no user.")] = None
    each: Annotated[str | None, Meta(description="A JSON list that holds one event per element.", title="PATH")] = None
    rating_scale: Annotated[
        str | None,
        Meta(description="Ratings of this range become 1 to 5. Below it, 0 means not rated.", title="LOW-HIGH"),
    ] = None
    seconds_unit: Annotated[Unit | None, Meta(description="Of the time spent: ms, s, min, h or d.", title="UNIT")] = (
        None
    )
    duration_unit: Annotated[Unit | None, Meta(description="Of the length, if it differs.", title="UNIT")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for option, fields in (("constant", self.constant), ("empty", self.empty)):
            for unknown in sorted(set(fields) - set(FIELDS)):
                raise ValueError(f"{option}: {unknown!r} is unknown; the fields are {', '.join(FIELDS)}")
        check_conditions(expect=self.expect)
        for text in self.type_where.values():
            check_conditions(type_where=text)
        _ = self.scale  # raises if it is not a range

    @property
    def scale(self) -> tuple[float, float] | None:
        """The lowest and the highest rating of `rating_scale`."""
        if self.rating_scale is None:
            return None
        match = _SCALE.fullmatch(self.rating_scale.strip())
        if not match or float(match[1]) >= float(match[2]):
            raise ValueError("rating_scale: expected the lowest and the highest rating, such as 1-10")
        return float(match[1]), float(match[2])


class ReadingKeywords(TypedDict, total=False):
    """What `replay` and `publish_file` take beside their paths."""

    mapping: Mapping[str, Any]  # as in the `[mapping]` settings, which it adds to
    since: str | float | datetime
    until: str | float | datetime
    rejects: str | Path  # the file or folder for rejected rows


Options = TypeVar("Options", bound=FormatOptions)


def read_options(kind: type[Options], *layers: Mapping[str, Any]) -> Options:
    """Merges and checks layers of options. A later layer beats an earlier one, and adds to its tables and lists."""
    values: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if isinstance(value, dict) and isinstance(values.get(name), dict):
                values[name] = values[name] | value
            elif name in ("skip_type", "keep", "ignore", "shared"):
                added = value if isinstance(value, list | tuple) else [value]
                values[name] = (*values.get(name, ()), *added)
            else:
                values[name] = value
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise InputError(explained(error)) from None
