"""Lays a query's placement under its own options, and checks the names that they use against the catalogue."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from stream_recs.api import readers
from stream_recs.api.conditions import parse
from stream_recs.api.errors import InputError
from stream_recs.api.placements import Placement
from stream_recs.api.queries import ListQuery, Origin
from stream_recs.read.conditions import Scope, unknown_name
from stream_recs.read.context import event_type
from stream_recs.read.options import check_list_options
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.placements import placements_of
from stream_recs.store.views.view import View

L = TypeVar("L", bound=ListQuery)


def placed(view: View, query: L, account: str | None) -> L:
    """The request's options win, but its `where` holds beside the placement's, and its `params` are added."""
    if query.placement is None:
        return query
    placements = placements_of(view)
    if query.placement not in placements:
        known = "" if query.origin.is_public else f"; the placements are {', '.join(list(placements)[:30]) or 'none'}"
        raise InputError(readers.complaint("placement", query.placement, f"is unknown{known}"))
    placement = placements[query.placement]
    variant = placement.variant_of(account)
    options = placement.options_of(variant)
    given = query.origin.given
    if query.origin.is_of_similar and not placement.may_ask_for_similar:
        raise InputError(readers.complaint("placement", query.placement, "does not ask for similar items"))

    taken = {name: value for name, value in options.items() if name not in given}
    if "params" in options and "params" in given:
        taken["params"] = options["params"] | query.params
    placement_where = options.get("where") if "where" in given else None
    origin = replace(query.origin, placement_where=placement_where, arm=placement.arm_of(variant), variant=variant)
    return replace(query, origin=origin, **taken)


def conditions_of(query: ListQuery) -> list[tuple[str, str]]:
    """Each condition, with the name of its option."""
    found = [("boost", boost["where"]) for boost in query.boost]
    if query.where is not None:
        found.append(("where", query.where))
    if query.origin.placement_where is not None:
        found.append(("placement", query.origin.placement_where))
    return found


def check_names(view: View, query: ListQuery, scope: Scope) -> None:
    for option, text in conditions_of(query):
        scope.check(option, text, is_strict=query.origin.is_own(option))
    if query.origin.is_own("fields"):
        _check_attributes(view, "fields", field_names(view, query))
    if query.origin.is_own("limit_per"):
        _check_attributes(view, "limit_per", query.limit_per or ())


def field_names(view: View, query: ListQuery) -> list[str]:
    """`a,b` is two names, unless an attribute has that one."""
    attributes = catalogue_of(view).attributes
    parts = ([name] if attributes.has(name.lower()) else name.split(",") for name in query.fields)
    return [name.strip() for names in parts for name in names]


def _check_attributes(view: View, option: str, names: Collection[str]) -> None:
    for name in names:
        cause = "`age` can be read only in a condition" if name.lower() == "age" else unknown_name(view, name)
        if cause:
            raise InputError(f"{option}: {cause}")


def check_placement(view: View, placement: Placement) -> None:
    """Checks it as strictly as a request's own options, on every item. Parameters without a value count as missing."""
    for variant in (None, *placement.variants):
        try:
            _check_options(view, placement, variant)
        except InputError as error:
            name = f"{placement.name}, variant {variant}" if variant else placement.name
            raise InputError(f"placement {name}: {error}") from None


def _check_options(view: View, placement: Placement, variant: str | None) -> None:
    options = placement.options_of(variant)
    # An option of the placement's that a variant's strategy does not use is no mistake.
    own = placement.variants[variant].options if variant else options
    query = ListQuery(origin=Origin(frozenset(own)), **options)
    conditions = conditions_of(query)
    params = {parameter.name: None for _, text in conditions for parameter in parse(text).parameters}
    scope = Scope(view, params | (query.params or {}), source="")
    check_list_options(query)
    check_names(view, query, scope)
    for option, text in conditions:
        scope.passing(option, text, np.flatnonzero(catalogue_of(view).listed), is_strict=True)
    for name in query.seen_types:
        event_type(view, "seen_types", name)
    if query.counting:
        event_type(view, "counting", query.counting)
