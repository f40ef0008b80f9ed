"""What can be asked. HTTP parameters, command-line flags and defaults in the settings all come from here."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers
from stream_recs.api.events.times import read_span

MAX_LIST = 10_000
SHRINKAGE = 100
Id = str | int
Similarity = Literal["pearson", "cosine"]
User = Annotated[str, Meta(description="The user's id.")]
Item = Annotated[str, Meta(description="The item's id.")]
Size = Annotated[int, Meta(ge=1, le=MAX_LIST, description="How many to return.")]
Offset = Annotated[int, Meta(ge=0, le=10**9, description="How many of the best to pass over.")]
Support = Annotated[int, Meta(ge=0, le=10**12, description="The least support, where a score has one.")]
Excluded = Annotated[tuple[str, ...], Meta(max_length=MAX_LIST, description="An item to leave out.")]
Categories = Annotated[tuple[str, ...], Meta(max_length=100, description="List only items in any of these categories.")]
Age = Annotated[str | None, Meta(description="List only items this young, such as 3d.")]


class Query(Struct, frozen=True, kw_only=True):
    pass


class NeighbourOptions(Query, frozen=True, kw_only=True):
    k: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_LIST)] | None,
        Meta(description="Neighbours for each prediction: by default 20 for item-item, and 40 for user-user."),
    ] = None
    min_similarity: Annotated[float, Meta(ge=0, le=1, description="The least similarity of a neighbour.")] = 0
    shrinkage: Annotated[float, Meta(ge=0, le=10**6, description="The overlap at which a similarity counts half.")] = (
        SHRINKAGE
    )
    similarity: Annotated[Similarity, Meta(description="Of users: pearson, or cosine for unary data.")] = "pearson"
    negative: Annotated[bool, Meta(description="Also count users of the opposite taste.")] = False


class RecommendQuery(NeighbourOptions, frozen=True):
    user: Annotated[str | None, Meta(description="Whom the list is for. Without one it is for anyone.")] = None
    n: Size = 10
    offset: Offset = 0
    strategy: Annotated[str, Meta(description="How to rank.")] = "auto"
    min_support: Support = 1
    exclude: Excluded = ()
    category: Categories = ()
    max_age: Age = None
    include_seen: Annotated[bool, Meta(description="Also list items that the user has seen.")] = False
    seen_types: Annotated[tuple[str, ...], Meta(description="A type that counts as seen; by default, all.")] = ()
    seen_within: Annotated[str | None, Meta(description="Count only this recent past as seen, such as 30d.")] = None
    explain: Annotated[bool, Meta(description="Say why each item is there.")] = False


class GuestQuery(RecommendQuery, frozen=True):
    """The same with a body. With `candidates`, `n` is by default all of them."""

    events: Annotated[
        tuple[dict[str, Any], ...], Meta(max_length=MAX_LIST, description="A visit, stored nowhere.")
    ] = ()
    items: Annotated[tuple[str, ...], Meta(max_length=MAX_LIST, description="A cart, the latest item last.")] = ()
    candidates: Annotated[
        tuple[str, ...] | None, Meta(description="Rank these, seen or not, less any that a filter removes.")
    ] = None

    def __post_init__(self) -> None:
        if len(self.candidates or ()) > MAX_LIST:
            raise ValueError(f"candidates: more than {MAX_LIST:,}")


class SimilarQuery(Query, frozen=True):
    item: Item
    by: Annotated[str, Meta(description="What makes items alike.")] = "auto"
    n: Size = 10
    offset: Offset = 0
    min_support: Support = 1
    exclude: Excluded = ()
    category: Categories = ()
    max_age: Age = None


class NeighboursQuery(NeighbourOptions, frozen=True):
    user: User
    n: Size = 10


class PredictQuery(NeighbourOptions, frozen=True):
    user: User
    item: Item
    strategy: Annotated[str, Meta(description="How to predict.")] = "slope-one"


class PairQuery(Query, frozen=True):
    item: Item
    other: Annotated[str, Meta(description="The item that it is compared with.")]


class UserQuery(Query, frozen=True):
    user: User


class MergeQuery(Query, frozen=True, rename={"guest": "from"}):
    guest: Annotated[str, Meta(description="The guest's id.")]
    into: Annotated[str, Meta(description="The user who the guest turned out to be.")]


class RowsQuery(Query, frozen=True):
    file: Annotated[str, Meta(description="What `publish` knows of the file that the rows are from, as JSON.")]
    dry_run: Annotated[bool, Meta(description="Only say which rows would be rejected.")] = False


class SearchQuery(Query, frozen=True):
    search: Annotated[str, Meta(max_length=256, description="Words of a title or an id.")] = ""
    n: Size = 10


Q = TypeVar("Q", bound=Query)
_IDS = {"user", "item", "other", "exclude", "items", "candidates", "category", "from", "into"}


@cache
def options_of(kind: type[Query]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


@cache
def _required(kind: type[Query]) -> list[str]:
    return [name for name, option in options_of(kind).items() if option.required]


def repeats(option: msgspec.structs.FieldInfo) -> bool:
    return isinstance(option.default, tuple) or option.name == "candidates"


def read_query(kind: type[Q], given: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> Q:
    """Checks options given as text or as Python values. None stands for an option that was left out."""
    options = options_of(kind)
    values: dict[str, Any] = {"n": MAX_LIST} if given.get("candidates") is not None else {}
    for name, value in [*((name, value) for name, value in defaults.items() if name not in values), *given.items()]:
        if name not in options:
            raise InputError(readers.complaint("option", name, f"is unknown; the options are {', '.join(options)}"))
        if value is None:
            continue
        if repeats(options[name]):
            many = value if isinstance(value, list | tuple | set | frozenset) else [value]
            values[name] = [_read_value(name, one) for one in many]
        else:
            values[name] = _read_value(name, value)
    missing = [name for name in _required(kind) if name not in values]
    if missing:
        raise InputError(f"{missing[0]}: is missing")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(explained(error)) from None


def _read_value(name: str, value: object) -> Any:
    try:
        if name in ("seen_within", "max_age"):
            read_span(str(value))
        if name == "similarity" and value not in (known := get_args(Similarity)):
            raise ValueError(f"is unknown; the choices are {', '.join(known)}")
        return readers.read_id(value) if name in _IDS else value
    except ValueError as cause:
        raise InputError(readers.complaint(name, value, cause)) from None


def explained(error: msgspec.ValidationError) -> str:
    """The library's message, with the field's name first."""
    return re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error)).replace("`", "")
