"""The HTTP calls. Each is one row of a table, from which both the routes and the OpenAPI document are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from stream_recs.api import queries, replies
from stream_recs.api.placements import Placements
from stream_recs.api.reports import Report
from stream_recs.read.reader import Reader
from stream_recs.server.access import Need
from stream_recs.server.handlers import Handler, Handlers, Health
from stream_recs.server.overview import Overview

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str
    summary: str
    handle: Handler
    reply: type
    query: type[queries.Query] | None = None
    record: str = ""  # the name of a schema, if the body is one or more such records
    need: Need = Need.EVERYTHING


def calls(handlers: Handlers) -> list[Call]:
    """The table of calls, in the order that the docs list them."""

    def query_call(
        method: str,
        path: str,
        summary: str,
        answer: Callable[[Reader, queries.Q], T],
        reply: type[T],
        query: type[queries.Q],
        need: Need = Need.EVERYTHING,
    ) -> Call:
        """The row of a call that `answer`, a method of `Reader`, answers."""
        return Call(method, path, summary, partial(handlers.answer_query, query, answer), reply, query, need=need)

    return [
        Call(
            "POST",
            "/v1/events",
            "Store events",
            handlers.post_events,
            replies.Receipt,
            record="Event",
            need=Need.EVENTS,
        ),
        Call(
            "POST",
            "/v1/rows",
            "Store rows of a file, for `publish`",
            handlers.post_rows,
            replies.Receipt,
            queries.RowsQuery,
            record="Event",
        ),
        query_call(
            "GET",
            "/v1/recommend",
            "The best items for a user",
            Reader.recommend,
            replies.Recommendations,
            queries.RecommendQuery,
            need=Need.LISTS,
        ),
        query_call(
            "POST",
            "/v1/recommend",
            "The same for a visit, a cart or given candidates",
            Reader.recommend,
            replies.Recommendations,
            queries.ListQuery,
            need=Need.LISTS,
        ),
        query_call(
            "GET",
            "/v1/similar",
            "Items like an item",
            Reader.similar,
            replies.SimilarItems,
            queries.SimilarQuery,
            need=Need.LISTS,
        ),
        query_call(
            "POST",
            "/v1/similar",
            "The same with a visit, a cart or given candidates",
            Reader.similar,
            replies.SimilarItems,
            queries.SimilarListQuery,
            need=Need.LISTS,
        ),
        query_call(
            "POST",
            "/v1/lists",
            "Several lists for one page, with no item twice",
            Reader.lists,
            replies.Lists,
            queries.ListsQuery,
            need=Need.LISTS,
        ),
        query_call(
            "GET",
            "/v1/why",
            "An item's rank in a list, or the rule that keeps it out",
            Reader.why,
            replies.Why,
            queries.WhyQuery,
        ),
        query_call("POST", "/v1/why", "The same for a visit or a cart", Reader.why, replies.Why, queries.WhyQuery),
        query_call(
            "GET", "/v1/neighbours", "Users like a user", Reader.neighbours, replies.Neighbours, queries.NeighboursQuery
        ),
        query_call(
            "GET",
            "/v1/predict",
            "How a user would rate an item",
            Reader.predict,
            replies.Prediction,
            queries.PredictQuery,
        ),
        query_call("GET", "/v1/pair", "One cell of the Slope One table", Reader.pair, replies.Pair, queries.PairQuery),
        query_call(
            "GET", "/v1/user", "A user's ratings and their evidence", Reader.user, replies.Profile, queries.UserQuery
        ),
        query_call("GET", "/v1/export", "All that is held on a user", Reader.export, replies.Export, queries.UserQuery),
        Call("DELETE", "/v1/user", "Erase a user", handlers.forget, replies.Erasure, queries.UserQuery),
        Call("POST", "/v1/merge", "Merge a guest into a user", handlers.merge, replies.Done, queries.MergeQuery),
        Call(
            "PUT",
            "/v1/items",
            "Set fields of items in the catalogue",
            handlers.put_items,
            replies.ItemsReceipt,
            record="Entry",
        ),
        Call(
            "GET",
            "/v1/items",
            "Read entries of the catalogue, or search titles and ids",
            handlers.get_items,
            replies.CatalogueItems,
            queries.SearchQuery,
        ),
        Call(
            "DELETE",
            "/v1/items",
            "Take items off every list",
            handlers.delete_items,
            replies.Deletion,
            queries.ItemsQuery,
        ),
        Call(
            "PUT",
            "/v1/placements",
            "Check and save placements",
            handlers.put_placements,
            replies.Done,
            record="Placement",
        ),
        Call("GET", "/v1/placements", "The saved placements", handlers.get_placements, Placements),
        Call(
            "DELETE",
            "/v1/placements",
            "Delete a placement",
            handlers.delete_placement,
            replies.Deletion,
            queries.PlacementQuery,
        ),
        Call(
            "GET",
            "/v1/report",
            "What a placement's lists earned, and which variant wins",
            handlers.report,
            Report,
            queries.ReportQuery,
        ),
        Call("GET", "/v1/stats", "Counts of events, users and items", handlers.stats, replies.Stats),
        Call("GET", "/v1/overview", "What the dashboard shows", handlers.overview, Overview),
        Call("GET", "/metrics", "Metrics for Prometheus", handlers.metrics, bytes),
        Call("GET", "/healthz", "Whether the process is alive", handlers.alive, Health, need=Need.NOTHING),
        Call(
            "GET", "/readyz", "Whether the store is whole, and takes writes", handlers.ready, Health, need=Need.NOTHING
        ),
    ]
