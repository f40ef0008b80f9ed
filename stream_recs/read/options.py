"""Reads a query's options, and refuses those that its strategy would not use."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from stream_recs.api.errors import InputError
from stream_recs.api.events import readers
from stream_recs.api.queries import NeighbourOptions, NeighboursQuery, PredictQuery, Q, RecommendQuery, options_of
from stream_recs.api.settings import Settings
from stream_recs.read.strategies import PREDICTORS, STRATEGIES

T = TypeVar("T")
_OF_SOME_STRATEGIES = (*NeighbourOptions.__struct_fields__, "min_support")


def checked_query(settings: Settings, kind: type[Q], given: Mapping[str, Any]) -> Q:
    """A default from the settings is not refused: it serves the strategies that use it."""
    query = settings.query(kind, given)
    if isinstance(query, RecommendQuery):
        strategy = chosen("strategy", STRATEGIES, query.strategy)
        used = [*strategy.options, "min_support"] if strategy.support else strategy.options
        _refuse_unused(query, given, used, f"the strategy {query.strategy}")
    elif isinstance(query, PredictQuery):
        chosen("strategy", PREDICTORS, query.strategy)
        used = STRATEGIES[query.strategy].options if query.strategy in STRATEGIES else ()
        _refuse_unused(query, given, used, f"the strategy {query.strategy}")
    elif isinstance(query, NeighboursQuery):
        _refuse_unused(query, given, set(_OF_SOME_STRATEGIES) - {"k"}, "neighbours, which takes n")
    return query


def chosen(option: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise InputError(readers.complaint(option, name, f"is unknown; the choices are {', '.join(choices)}"))
    return choices[name]


def _refuse_unused(query: NeighbourOptions, given: Mapping[str, Any], used: Collection[str], user: str) -> None:
    for name in _OF_SOME_STRATEGIES:
        if given.get(name) is None or name in used:
            continue
        if getattr(query, name) != options_of(type(query))[name].default:
            raise InputError(f"{name}: has no meaning for {user}")
