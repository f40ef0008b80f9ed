"""Answers a query for a list, from its options to the entries of its reply."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stream_recs.api.errors import InputError
from stream_recs.api.list_ids import new_list_id
from stream_recs.api.queries import ListQuery
from stream_recs.api.replies import Reason
from stream_recs.model.profiles import Profiles
from stream_recs.read.context import Context
from stream_recs.read.cursors import continued, cursor_after
from stream_recs.read.options import check_list_options, strategy_of
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.explanation import explain
from stream_recs.read.stages.page import Entry, Page
from stream_recs.read.stages.profile import context_of, load_profile
from stream_recs.read.steering import check_names, field_names, placed
from stream_recs.store.schema.keys import FORMAT
from stream_recs.store.views.catalogue import catalogue_of, details
from stream_recs.store.views.view import TooCostly, View


class Unmigrated(Exception):
    """The query needs a table that a store of format 1 lacks."""


def open_list(
    view: View,
    asked: ListQuery,
    is_too_costly: Callable[[ListQuery], bool] | None = None,
    profile: Profiles | None = None,
) -> Context:
    """Loads the user's profile unless it is given, adds the cursor's and the placement's options, and checks them."""
    query = continued(view, asked)
    profile = profile or load_profile(view, query.user)
    account = profile.people[0].name if profile.people else ""
    query = placed(view, query, account or query.user)
    if query is not asked and is_too_costly and is_too_costly(query):
        raise TooCostly
    if query is not asked:
        check_list_options(query)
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


class Listing(NamedTuple):
    entries: list[dict[str, Any]]  # the fields of each
    list_id: str
    cursor: str | None
    variant: str | None


def listing_of(context: Context, ranking: Ranking, page: Page) -> Listing:
    query = context.query
    ids = [entry.item for entry in page.entries]
    start = query.offset + query.origin.depth
    entries = entries_of(context, ranking, page.entries)
    for entry, fields in zip(entries, details(context.view, ids), strict=True):
        entry.update(fields)
    if context.hides_counts:
        _hide_counts(entries, start)
    cursor = None if page.is_last else cursor_after(context.view, query, ids)
    return Listing(entries, new_list_id(query.origin.arm, start, ids), cursor, query.origin.variant)


def entries_of(context: Context, ranking: Ranking, page: list[Entry]) -> list[dict[str, Any]]:
    ids = [entry.item for entry in page]
    entries = [{"item": entry.item, "score": entry.score} for entry in page]
    if context.query.explain:
        for entry, reasons in zip(entries, explain(context, ranking, page), strict=True):
            entry["explanation"] = reasons
    if context.query.fields:
        for entry, attributes in zip(entries, _attributes(context, ids), strict=True):
            entry["attributes"] = attributes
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
