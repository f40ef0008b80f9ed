"""What can be asked. HTTP parameters, flags, Python's signatures and defaults in the settings all come from here."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers
from stream_recs.api.events.times import read_span

MAX_LIST = 10_000
SHRINKAGE = 100
Similarity = Literal["pearson", "cosine"]
if TYPE_CHECKING:
    Id = Any  # a caller may give text or a whole number, and a query that has been read holds text
else:
    Id = str


def _option(meaning: str, read: Callable[[object], object] | None = None, **bounds: Any) -> Meta:
    """Declares an option. `read` cleans a given value, or each of a list, or raises ValueError to say what is wrong."""
    return Meta(description=meaning, extra={"read": read}, **bounds)


def _read_span(value: object) -> object:
    read_span(str(value))
    return value


def _read_similarity(value: object) -> object:
    if value not in get_args(Similarity):
        raise ValueError(f"is unknown; the choices are {', '.join(get_args(Similarity))}")
    return value


User = Annotated[Id, _option("The user's id.", readers.read_id)]
Item = Annotated[Id, _option("The item's id.", readers.read_id)]
Size = Annotated[int, _option("How many to return.", ge=1, le=MAX_LIST)]


class Query(Struct, frozen=True):
    pass


class ListOptions(Query, frozen=True, kw_only=True):
    """The options of every list of items."""

    n: Size = 10
    offset: Annotated[int, _option("How many of the best to pass over.", ge=0, le=10**9)] = 0
    min_support: Annotated[int, _option("The least support, for a score that has one.", ge=0, le=10**12)] = 1
    exclude: Annotated[Sequence[Id], _option("An item to leave out.", readers.read_id, max_length=MAX_LIST)] = ()
    category: Annotated[
        Sequence[str], _option("List only items in any of these categories.", readers.read_id, max_length=100)
    ] = ()
    max_age: Annotated[str | None, _option("List only items this young, such as 3d.", _read_span)] = None

    @property
    def list_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ListOptions.__struct_fields__}


class NeighbourOptions(Query, frozen=True, kw_only=True):
    """The options of the item-item and user-user methods."""

    k: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_LIST)] | None,
        _option("Neighbours for each prediction: by default 20 for item-item, and 40 for user-user."),
    ] = None
    min_similarity: Annotated[float, _option("The least similarity of a neighbour.", ge=0, le=1)] = 0
    shrinkage: Annotated[float, _option("The overlap at which a similarity counts half.", ge=0, le=10**6)] = SHRINKAGE
    similarity: Annotated[Similarity, _option("Of users: pearson, or cosine for unary data.", _read_similarity)] = (
        "pearson"
    )
    negative: Annotated[bool, _option("Also count users of the opposite taste.")] = False


if TYPE_CHECKING:

    class _BothOptions(ListOptions, NeighbourOptions, frozen=True): ...

else:  # a Struct can inherit fields from only one class
    _neighbour_fields = [(one.name, one.type, one.default) for one in msgspec.structs.fields(NeighbourOptions)]
    _BothOptions = msgspec.defstruct("_BothOptions", _neighbour_fields, bases=(ListOptions,), frozen=True, kw_only=True)


class _RecommendOptions(_BothOptions, frozen=True, kw_only=True):
    strategy: Annotated[str, _option("How to rank.")] = "auto"
    include_seen: Annotated[bool, _option("Also list items that the user has seen.")] = False
    seen_types: Annotated[Sequence[str], _option("A type that counts as seen; by default, all.")] = ()
    seen_within: Annotated[str | None, _option("Count only this recent past as seen, such as 30d.", _read_span)] = None
    explain: Annotated[bool, _option("Say why each item is there.")] = False


class RecommendQuery(_RecommendOptions, frozen=True):
    user: Annotated[Id | None, _option("Whom the list is for. Without one it is for anyone.", readers.read_id)] = None


class ListQuery(RecommendQuery, frozen=True, kw_only=True):
    """All that a list may be asked with, a body included. With `candidates`, `n` is by default all of them."""

    events: Annotated[Sequence[Mapping[str, Any]], _option("A visit, stored nowhere.", max_length=MAX_LIST)] = ()
    items: Annotated[Sequence[Id], _option("A cart, the latest item last.", readers.read_id, max_length=MAX_LIST)] = ()
    candidates: Annotated[
        Sequence[Id] | None, _option("Rank these, seen or not, less any that a filter removes.", readers.read_id)
    ] = None

    def __post_init__(self) -> None:
        if len(self.candidates or ()) > MAX_LIST:
            raise ValueError(f"candidates: more than {MAX_LIST:,}")


class SimilarQuery(ListOptions, frozen=True):
    item: Item
    by: Annotated[str, _option("What makes items alike.")] = "auto"


class NeighboursQuery(NeighbourOptions, frozen=True):
    user: User
    n: Size = 10


class PredictQuery(NeighbourOptions, frozen=True):
    user: User
    item: Item
    strategy: Annotated[str, _option("How to predict.")] = "slope-one"


class PairQuery(Query, frozen=True):
    item: Item
    other: Annotated[Id, _option("The item that it is compared with.", readers.read_id)]


class UserQuery(Query, frozen=True):
    user: User


class MergeQuery(Query, frozen=True, rename={"guest": "from"}):
    guest: Annotated[Id, _option("The guest's id.", readers.read_id)]
    into: Annotated[Id, _option("The user who the guest turned out to be.", readers.read_id)]


class RowsQuery(Query, frozen=True):
    file: Annotated[str, Meta(description="What `publish` knows of the file that the rows are from, as JSON.")]
    dry_run: Annotated[bool, Meta(description="Only say which rows would be rejected.")] = False


class SearchQuery(Query, frozen=True):
    search: Annotated[str, Meta(max_length=256, description="Words of a title or an id.")] = ""
    n: Size = 10


Q = TypeVar("Q", bound=Query)


@cache
def options_of(kind: type[Query]) -> dict[str, msgspec.structs.FieldInfo]:
    """A query's options, by the names that callers use."""
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


@cache
def _required(kind: type[Query]) -> list[str]:
    return [name for name, option in options_of(kind).items() if option.required]


def repeats(option: msgspec.structs.FieldInfo) -> bool:
    """Whether an option takes a list of values."""
    return isinstance(option.default, tuple) or option.name == "candidates"


@cache
def _readers(kind: type[Query]) -> dict[str, Callable[[object], object] | None]:
    """The function that cleans each option's value, if it has one."""
    return {name: (option.type.__metadata__[-1].extra or {}).get("read") for name, option in options_of(kind).items()}


def read_query(kind: type[Q], given: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> Q:
    """Checks options given as text or as Python values. None stands for an option that was left out."""
    options = options_of(kind)
    if given.get("candidates") is not None:
        defaults = {**defaults, "n": MAX_LIST}
    values: dict[str, Any] = {}
    for name, value in [*defaults.items(), *given.items()]:
        if name not in options:
            raise InputError(readers.complaint("option", name, f"is unknown; the options are {', '.join(options)}"))
        if value is None:
            continue
        if repeats(options[name]):
            many = value if isinstance(value, list | tuple | set | frozenset) else [value]
            values[name] = [_read_value(kind, name, one) for one in many]
        else:
            values[name] = _read_value(kind, name, value)
    for name in _required(kind):
        if name not in values:
            raise InputError(f"{name}: is missing")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(explained(error)) from None


def _read_value(kind: type[Query], name: str, value: object) -> object:
    read = _readers(kind)[name]
    try:
        return read(value) if read else value
    except ValueError as cause:
        raise InputError(readers.complaint(name, value, cause)) from None


def explained(error: msgspec.ValidationError) -> str:
    """msgspec's message, with the field's name first."""
    return re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error)).replace("`", "")
