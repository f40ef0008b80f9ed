"""Reads a query's options, and refuses those that its strategy would not use."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from stream_recs.api import readers
from stream_recs.api.errors import InputError
from stream_recs.api.options import options_of
from stream_recs.api.queries import (
    ListQuery,
    ListsQuery,
    NeighbourOptions,
    NeighboursQuery,
    PredictQuery,
    Q,
    RecommendQuery,
)
from stream_recs.api.settings import Settings
from stream_recs.read.definitions import Strategy
from stream_recs.read.strategies import PREDICTORS, SIMILARITIES, STRATEGIES

T = TypeVar("T")
_OF_SOME_STRATEGIES = (
    *NeighbourOptions.__struct_fields__,
    "min_support",
    "counting",
    "within",
    "by",
    "fatigue",
    "exploration",
)


def checked_query(settings: Settings, kind: type[Q], given: Mapping[str, Any], is_public: bool = False) -> Q:
    """A default from the settings is not refused: it serves the strategies that use it."""
    query = settings.query(kind, given, is_public)
    if isinstance(query, ListsQuery):
        return replace(
            query, lists=[_checked_list(settings, index, own, is_public) for index, own in enumerate(each_list(given))]
        )
    names = [name for name, value in given.items() if value is not None]
    if isinstance(query, RecommendQuery) and not (query.placement or query.cursor):  # or else once those are read
        check_list_options(query)
    elif isinstance(query, PredictQuery):
        chosen("strategy", PREDICTORS, query.strategy)
        used = STRATEGIES[query.strategy].options if query.strategy in STRATEGIES else ()
        _refuse_unused(query, names, used, f"the strategy {query.strategy}")
    elif isinstance(query, NeighboursQuery):
        _refuse_unused(query, names, set(_OF_SOME_STRATEGIES) - {"k"}, "neighbours, which takes n")
    return query


def each_list(given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The options of each list of a `ListsQuery`, with those that they share."""
    lists = given.get("lists")
    if not isinstance(lists, list | tuple) or not all(isinstance(own, Mapping) for own in lists):
        raise InputError("lists: must be a list of objects, each with the options of a list")
    shared = {name: value for name, value in given.items() if name != "lists"}
    return [shared | {name: value for name, value in own.items() if value is not None} for own in lists]


def _checked_list(settings: Settings, index: int, given: Mapping[str, Any], is_public: bool) -> ListQuery:
    try:
        return checked_query(settings, ListQuery, given, is_public)
    except InputError as error:
        raise InputError(f"lists[{index}]: {error}") from None


def check_list_options(query: RecommendQuery) -> None:
    strategy = strategy_of(query)
    used = [*strategy.options, "min_support"] if strategy.support else strategy.options
    _refuse_unused(query, query.origin.given, used, f"the strategy {query.strategy}")
    if "within" in query.origin.given and query.counting is None:
        raise InputError("within: needs `counting`, such as counting=purchase")


def strategy_of(query: RecommendQuery) -> Strategy:
    similar = chosen("by", SIMILARITIES, query.by)
    return chosen("strategy", STRATEGIES | {"similar": similar}, query.strategy)


def chosen(option: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise InputError(readers.complaint(option, name, f"is unknown; the choices are {', '.join(choices)}"))
    return choices[name]


def _refuse_unused(query: NeighbourOptions, given: Collection[str], used: Collection[str], user: str) -> None:
    for name in _OF_SOME_STRATEGIES:
        if name in given and name not in used and getattr(query, name) != options_of(type(query))[name].default:
            raise InputError(f"{name}: has no meaning for {user}")
