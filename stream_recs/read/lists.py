"""Answers a query for a list, from its options to the entries of its reply."""

from collections.abc import Callable
from typing import Any

from stream_recs.api.errors import InputError
from stream_recs.api.queries import ListQuery
from stream_recs.api.replies import Reason
from stream_recs.read.context import Context
from stream_recs.read.options import strategy_of
from stream_recs.read.pipeline import make_page
from stream_recs.read.stages.explanation import explain
from stream_recs.read.stages.profile import context_of, load_profile
from stream_recs.read.steering import check_names, field_names, placed
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.views.catalogue import catalogue_of, details
from stream_recs.store.views.view import TooCostly, View


class Unmigrated(Exception):
    """The query needs a table that a store of format 1 lacks."""


def open_list(view: View, asked: ListQuery, is_too_costly: Callable[[ListQuery], bool]) -> Context:
    """Loads the user's profile, adds the placement's options, and checks them all."""
    profile = load_profile(view, asked.user)
    query = placed(view, asked)
    if query is not asked and is_too_costly(query):
        raise TooCostly
    strategy = strategy_of(query)
    if query.strategy == "similar" and not (query.item or query.items):
        raise InputError("item: is missing; similar items need one, or a cart")
    if strategy.needs_user and not (query.user or query.events or query.items or query.candidates):
        raise InputError(f"user: is missing; the strategy {query.strategy} needs one, or a visit")
    if query.counting and view.state.format < FORMAT:
        raise Unmigrated
    context = context_of(view, query, profile)
    context.strategy = strategy
    if context.hides_counts and query.origin.is_own("min_support"):
        raise InputError("min_support: would tell this key how many bought an item: put it in a placement")
    check_names(view, query, context.scope)
    return context


def entries_of(context: Context) -> list[dict[str, Any]]:
    """The fields of each entry of the reply."""
    ranking, page = make_page(context)
    ids = [entry.item for entry in page]
    entries = [{"item": entry.item, "score": entry.score} for entry in page]
    for entry, fields in zip(entries, details(context.view, ids), strict=True):
        entry.update(fields)
    if context.query.explain:
        for entry, reasons in zip(entries, explain(context, ranking, page), strict=True):
            entry["explanation"] = reasons
    if context.query.fields:
        for entry, attributes in zip(entries, _attributes(context, ids), strict=True):
            entry["attributes"] = attributes
    if context.hides_counts:
        _hide_counts(entries, context.query.offset)
    return entries


def _attributes(context: Context, ids: list[str]) -> list[dict[str, Any]]:
    view = context.view
    names = field_names(view, context.query)
    found = []
    for item, number in zip(ids, view.numbers_of(ids).tolist(), strict=True):
        values = {"item": item} | (catalogue_of(view).attributes.of(number) if number >= 0 else {})
        found.append({name: values[name.lower()] for name in names if name.lower() in values})
    return found


def _hide_counts(entries: list[dict[str, Any]], offset: int) -> None:
    """Gives each entry 1 / its rank as its score."""
    for rank, entry in enumerate(entries, offset + 1):
        entry["score"] = 1 / rank
        if "explanation" in entry:
            entry["explanation"] = [Reason(reason.text, 0, reason.item) for reason in entry["explanation"]]
