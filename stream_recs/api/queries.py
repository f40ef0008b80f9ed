"""What can be asked. HTTP parameters, flags, Python's signatures and defaults in the settings all come from here."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from stream_recs.api import readers, steering
from stream_recs.api.attributes import read_params
from stream_recs.api.list_ids import Arm
from stream_recs.api.times import LATEST, read_span, read_time, write_time

MAX_LIST = 10_000
MAX_LISTS = 20  # in one call
NO_OPTIONS = ("origin", "fallback")  # fields that never travel in a request
SHRINKAGE = 100
Similarity = Literal["pearson", "cosine"]
if TYPE_CHECKING:
    Id = Any  # a caller may give text or a whole number, and a query that has been read holds text
    Time = Any  # the same for text, a Unix number or a datetime
else:
    Id = Time = str


def _option(meaning: str, read: Callable[[object], object] | None = None, **bounds: Any) -> Meta:
    """Declares an option. `read` cleans a given value, or each of a list, or raises ValueError to say what is wrong."""
    return Meta(description=meaning, extra={"read": read}, **bounds)


def _json_option(meaning: str, read: Callable[[object], object] | None = None, **bounds: Any) -> Meta:
    """Declares an option that holds objects. In a query string or a flag, it is JSON."""
    return Meta(description=meaning, extra={"read": read, "is_json": True}, **bounds)


def _read_span(value: object) -> object:
    read_span(str(value))
    return value


def _read_time(value: object) -> str:
    return write_time(min(read_time(value.isoformat() if isinstance(value, date) else value), LATEST))


def _read_similarity(value: object) -> object:
    if value not in get_args(Similarity):
        raise ValueError(f"is unknown; the choices are {', '.join(get_args(Similarity))}")
    return value


User = Annotated[Id, _option("The user's id.", readers.read_id)]
Item = Annotated[Id, _option("The item's id.", readers.read_id)]
Size = Annotated[int, _option("How many to return.", ge=1, le=MAX_LIST)]


class Query(Struct, frozen=True):
    pass


class Origin(Struct, frozen=True):
    """Where a query's options came from. It is no option itself."""

    given: frozenset[str] = frozenset()  # by the request, and not by a placement or the settings
    is_public: bool = False  # whether the request came with a key that is fit for a browser
    is_of_similar: bool = False  # whether the call was `similar`, and not `recommend`
    placement_where: str | None = None  # which holds beside the request's own
    arm: int = int(Arm.of(None))  # where the list is counted
    variant: str | None = None
    depth: int = 0  # under a cursor: how many places the earlier pages had,
    listed: bytes = b""  # and a digest of each of their items

    def is_own(self, option: str) -> bool:
        """Whether the request gave the option's value, which is then checked strictly."""
        return option != "placement" and option in self.given


class ListOptions(Query, frozen=True, kw_only=True):
    """The options of every list of items."""

    origin: Origin = Origin()
    fallback: Sequence[Id] | None = None  # in Python only: the items to list while the service is away
    placement: Annotated[str | None, _option("A named set of options, kept in the store.", readers.read_id)] = None
    n: Size = 10
    offset: Annotated[int, _option("How many of the best to pass over.", ge=0, le=10**9)] = 0
    cursor: Annotated[str | None, _option("The `next` of the page before, which holds its options.")] = None
    min_support: Annotated[int, _option("The least support, for a score that has one.", ge=0, le=10**12)] = 1
    exclude: Annotated[Sequence[Id], _option("An item to leave out.", readers.read_id, max_length=MAX_LIST)] = ()
    category: Annotated[
        Sequence[str], _option("List only items in any of these categories.", readers.read_id, max_length=100)
    ] = ()
    max_age: Annotated[str | None, _option("List only items this young, such as 3d.", _read_span)] = None
    include_seen: Annotated[bool, _option("Also list items that the user has seen.")] = False
    seen_types: Annotated[
        Sequence[str], _option("A type that counts as seen; by default all, or for similar items a purchase.")
    ] = ()
    seen_within: Annotated[str | None, _option("Count only this recent past as seen, such as 30d.", _read_span)] = None
    where: Annotated[
        str | None, _option("A condition as in SQL, such as price < 50 and brand = 'acme'.", steering.read_condition)
    ] = None
    params: Annotated[dict[str, Any] | None, _json_option("The values of :names in conditions.", read_params)] = None
    boost: Annotated[
        Sequence[steering.Boost],
        _json_option(
            'Multiplies some items\' odds, as in {"where": "margin > 0.3", "by": 2}.',
            steering.read_boost,
            max_length=steering.MAX_RULES,
        ),
    ] = ()
    pin: Annotated[
        Sequence[steering.Pin],
        _json_option(
            'Fixes an item\'s place, as in {"item": "x", "position": 1}.',
            steering.read_pin,
            max_length=steering.MAX_RULES,
        ),
    ] = ()
    limit_per: Annotated[
        dict[str, int] | None,
        _json_option('The most items with one value in a page, as in {"brand": 2}.', steering.read_caps),
    ] = None
    variety: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        _option("From 0 to 1: how much near-alikes give way. By default a little under auto, and else 0."),
    ] = None
    fields: Annotated[Sequence[str], _option("An attribute to return.", steering.read_name, max_length=200)] = ()
    explain: Annotated[bool, _option("Say why each item is there.")] = False

    def __post_init__(self) -> None:
        for key in ("item", "position"):
            if len({pin[key] for pin in self.pin}) < len(self.pin):
                raise ValueError(f"pin: two have the same {key}")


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


Likeness = Annotated[str, _option("What makes items alike.")]
Visit = Annotated[Sequence[Mapping[str, Any]], _json_option("A visit, stored nowhere.", max_length=MAX_LIST)]
Cart = Annotated[Sequence[Id], _option("A cart, the latest item last.", readers.read_id, max_length=MAX_LIST)]
GivenCandidates = Annotated[
    Annotated[Sequence[Id], Meta(max_length=MAX_LIST)] | None,
    _option("Rank these, seen or not, less any that a filter removes.", readers.read_id),
]
OptionalUser = Annotated[Id | None, _option("Whom the list is for. Without one it is for anyone.", readers.read_id)]


class _RecommendOptions(_BothOptions, frozen=True, kw_only=True):
    strategy: Annotated[str, _option("How to rank.")] = "auto"
    item: Annotated[
        Id | None, _option("The item that the list stands beside, which `source` reads.", readers.read_id)
    ] = None
    by: Likeness = "auto"
    fatigue: Annotated[bool, _option("For auto: let items sink that were shown and passed over.")] = True
    exploration: Annotated[float, _option("For auto: the share of places for items on trial.", ge=0, le=0.5)] = 0.1
    counting: Annotated[str | None, _option("For popular: count the users with an event of this type.")] = None
    within: Annotated[str | None, _option("Count only this past: by default and at most, 90d.", steering.read_days)] = (
        None
    )


class RecommendQuery(_RecommendOptions, frozen=True):
    user: OptionalUser = None


class ListQuery(RecommendQuery, frozen=True, kw_only=True):
    """All that a list may be asked with, a body included. With `candidates`, `n` is by default all of them."""

    events: Visit = ()
    items: Cart = ()
    candidates: GivenCandidates = None


class WhyQuery(ListQuery, frozen=True, kw_only=True):
    about: Annotated[Id, _option("The item that is looked for in the list.", readers.read_id)]


class _Page(Query, frozen=True):
    user: OptionalUser = None


class ListsQuery(_Page, frozen=True, kw_only=True):
    """The other options here serve each list that does not give its own."""

    lists: Annotated[Sequence[Any], _json_option("The options of each list.", min_length=1, max_length=MAX_LISTS)]
    events: Visit = ()
    items: Cart = ()
    item: Annotated[Id | None, _option("The item that the lists stand beside.", readers.read_id)] = None
    params: Annotated[dict[str, Any] | None, _json_option("The values of :names in conditions.", read_params)] = None


class _SimilarOptions(ListOptions, frozen=True, kw_only=True):
    user: OptionalUser = None


class SimilarQuery(_SimilarOptions, frozen=True):
    item: Annotated[Id | None, _option("The item's id. A cart or a cursor can stand in for it.", readers.read_id)] = (
        None
    )
    by: Likeness = "auto"


class SimilarListQuery(SimilarQuery, frozen=True, kw_only=True):
    """The same, with a body."""

    events: Visit = ()
    items: Cart = ()
    candidates: GivenCandidates = None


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


class ItemsQuery(Query, frozen=True):
    item: Annotated[Sequence[Id], _option("An item's id.", readers.read_id, max_length=MAX_LIST)] = ()


class SearchQuery(ItemsQuery, frozen=True):
    search: Annotated[str, Meta(max_length=256, description="Or else, words of a title or an id.")] = ""
    n: Size = 10
    offset: Annotated[int, _option("How many of those found to pass over.", ge=0, le=10**9)] = 0


class ReportQuery(Query, frozen=True):
    placement: Annotated[str | None, _option("Its name. Without one, the lists that had none.", readers.read_id)] = None
    since: Annotated[Time | None, _option("From the day of this time on, in UTC.", _read_time)] = None
    until: Annotated[Time | None, _option("Up to this time, to the day.", _read_time)] = None


class PlacementQuery(Query, frozen=True):
    name: Annotated[str, _option("The placement's name.", readers.read_id)]


Q = TypeVar("Q", bound=Query)
