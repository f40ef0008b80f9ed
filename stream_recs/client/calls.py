"""The calls that `Recommender`, `Client` and `AsyncClient` share. Each is declared here, once."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar, overload

from stream_recs.api import queries, replies
from stream_recs.api.errors import InputError
from stream_recs.api.options import read_query
from stream_recs.api.placements import Placements
from stream_recs.api.queries import Id
from stream_recs.api.reports import Report

Options = ParamSpec("Options")
Result = TypeVar("Result")


class Frame(Protocol):
    """A table of pandas, Polars or Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Dicts = Iterable[Mapping[str, Any]] | Mapping[str, Any]


class Awaiting:
    """Marks a class whose calls are awaited."""


class Call(Generic[Options, Result]):
    """Becomes a method with the signature of `options`, which editors and `help` show.

    `result` turns the HTTP reply into what the method returns.
    """

    name: str

    def __init__(
        self,
        route: str,
        options: Callable[Options, object],
        result: type[Result] | Callable[[Any], Result],
        meaning: str,
        reply: type | None = None,
    ) -> None:
        self.method, self.path = route.split()
        self.options = options
        self.reply: Any = reply or result
        self.result: Callable[[Any], Result] = result if reply else lambda same: same
        self._meaning = meaning

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        options = [one for one in inspect.signature(self.options).parameters.values() if one.name != "origin"]
        positional = [option.name for option in options if option.kind is option.POSITIONAL_OR_KEYWORD]

        def method(caller: "Calls", /, *arguments: object, **keywords: object) -> object:
            given = dict(zip(positional, arguments, strict=False))
            if len(arguments) > len(positional) or not given.keys().isdisjoint(keywords):
                raise TypeError(f"{name}() takes only {', '.join(positional)} by position, and each option once")
            if keywords.get("fallback") is not None and name not in ("recommend", "similar"):
                raise InputError(f"fallback: has no meaning for {name}")
            return caller._call(self, given | keywords)

        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        vars(method)["__signature__"] = inspect.Signature([own, *options])
        method.__name__ = name
        method.__doc__ = self._meaning
        setattr(owner, name, method)

    if TYPE_CHECKING:

        @overload
        def __get__(self, caller: Awaiting, owner: type) -> Callable[Options, Awaitable[Result]]: ...
        @overload
        def __get__(self, caller: object, owner: type) -> Callable[Options, Result]: ...
        def __get__(self, caller: object, owner: type) -> Callable[Options, object]: ...


# The signatures of the calls that are no query.
def _events(events: Dicts | Frame, *, mapping: Mapping[str, Any] | None = None) -> None: ...
def _entries(entries: Dicts | Frame, *, mapping: Mapping[str, Any] | None = None) -> None: ...
def _placements(placements: Dicts) -> None: ...
def _items(item: Id | Sequence[Id]) -> None: ...
def _nothing() -> None: ...


def _found(reply: replies.Erasure | replies.Deletion) -> bool:
    return reply.found


def _none(_: replies.Done) -> None:
    return None


class Calls:
    def _call(self, call: Call[Any, Any], given: dict[str, Any]) -> Any:
        raise NotImplementedError

    ingest = Call(
        "POST /v1/events",
        _events,
        replies.Receipt,
        "Stores live events, from dicts or a data frame. Bad ones are listed in the receipt, and the others go in.",
    )
    recommend = Call(
        "POST /v1/recommend",
        queries.ListQuery,
        replies.Recommendations,
        "The best items for a user, a visit (`events`) or a cart (`items`), or among `candidates`.",
    )
    similar = Call("POST /v1/similar", queries.SimilarListQuery, replies.SimilarItems, "The items most like an item.")
    lists = Call("POST /v1/lists", queries.ListsQuery, replies.Lists, "Several lists for one page, with no item twice.")
    why = Call(
        "POST /v1/why", queries.WhyQuery, replies.Why, "An item's rank in a list, or the rule that keeps it out."
    )
    neighbours = Call("GET /v1/neighbours", queries.NeighboursQuery, replies.Neighbours, "The users most like a user.")
    predict = Call("GET /v1/predict", queries.PredictQuery, replies.Prediction, "How the user would rate the item.")
    pair = Call(
        "GET /v1/pair", queries.PairQuery, replies.Pair, "One cell of the Slope One table, and the adjusted cosine."
    )
    user = Call(
        "GET /v1/user", queries.UserQuery, replies.Profile, "The user's ratings, each with the evidence behind it."
    )
    export = Call("GET /v1/export", queries.UserQuery, replies.Export, "All that is held on the user.")
    merge = Call(
        "POST /v1/merge",
        queries.MergeQuery,
        _none,
        "As if all of the guest's events, later ones too, had been the other user's. Safe to repeat.",
        replies.Done,
    )
    forget = Call(
        "DELETE /v1/user",
        queries.UserQuery,
        _found,
        "Erases the user, their merged guests and their share of every table. Says whether any was held.",
        replies.Erasure,
    )
    put_items = Call(
        "PUT /v1/items",
        _entries,
        replies.ItemsReceipt,
        "Sets the given fields of items in the catalogue, from dicts or a data frame, and leaves their others.",
    )
    items = Call("GET /v1/items", _items, replies.CatalogueItems, "The catalogue's entries for one or more items.")
    delete_items = Call(
        "DELETE /v1/items",
        _items,
        _found,
        "Takes one or more items off every list, until they are put again. Says whether any was known.",
        replies.Deletion,
    )
    put_placements = Call(
        "PUT /v1/placements",
        _placements,
        _none,
        "Checks and saves one or more placements, each with a `name` and `options`: all of them or none.",
        replies.Done,
    )
    placements = Call("GET /v1/placements", _nothing, Placements, "The saved placements.")
    delete_placement = Call(
        "DELETE /v1/placements",
        queries.PlacementQuery,
        _found,
        "Deletes a placement, and says whether there was one.",
        replies.Deletion,
    )
    report = Call(
        "GET /v1/report",
        queries.ReportQuery,
        Report,
        "What a placement's lists earned, by variant and by day, and how its experiment stands.",
    )
    stats = Call("GET /v1/stats", _nothing, replies.Stats, "Counts of events, users and items.")


def is_table(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__")


def as_records(given: Dicts, mapping: object = None) -> list[Mapping[str, Any]]:
    if mapping:
        raise InputError("mapping: is for a data frame, and these are not one")
    return [given] if isinstance(given, Mapping) else list(given)


def fallback_reply(call: Call[Any, Any], given: Mapping[str, Any]) -> replies.Recommendations | replies.SimilarItems:
    """The query's `fallback` as a list, which has no id."""
    query = read_query(queries.SimilarQuery, {name: given.get(name) for name in ("item", "exclude", "n")})
    items = read_query(queries.ItemsQuery, {"item": given["fallback"]}).item
    left_out = {query.item, *query.exclude}
    ids = [item for item in items if item not in left_out][: query.n]
    if call.reply is replies.SimilarItems:
        return replies.SimilarItems([replies.SimilarItem(item, 0) for item in ids], "", None, None)
    return replies.Recommendations("fallback", [replies.Recommendation(item, 0) for item in ids], "", None, None)
