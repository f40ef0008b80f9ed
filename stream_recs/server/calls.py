"""The HTTP calls. Each is one row of a table, from which both the routes and the OpenAPI document are made."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs.api import queries, replies
from stream_recs.api.errors import InputError, StoreError
from stream_recs.api.events.rows import decode_file
from stream_recs.client.recommender import Recommender
from stream_recs.monitoring.metrics import Metrics, latency_buckets
from stream_recs.read.reader import Reader
from stream_recs.server import limits
from stream_recs.server.access import Need, is_public
from stream_recs.server.batcher import Batcher
from stream_recs.server.costly import CostlyProcess
from stream_recs.server.dispatch import Answerer, Question
from stream_recs.server.items import check_body, check_large_body, put_slice
from stream_recs.server.overview import Overview, Search, overview, search
from stream_recs.server.posts import Post, Unreadable
from stream_recs.server.requests import MAX_BODY_BYTES, SMALL_BYTES, body_of, options_in, parameters_in
from stream_recs.server.threads import WAIT_SECONDS, WorkerThread
from stream_recs.server.writer import WriterProcess
from stream_recs.write import merging

T = TypeVar("T")
Reply = tuple[int, object]


class Health(msgspec.Struct):
    status: str = "ok"


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str
    summary: str
    need: Need
    reply: type
    handle: Callable[[Request], Awaitable[Reply]]
    query: type[queries.Query] | None = None
    record: str = ""  # the name of a schema, if the body is one or more such records


def calls(recs: Recommender, writer: WriterProcess, costly: CostlyProcess | None = None) -> list[Call]:
    batcher = Batcher(writer.store)
    metrics = Metrics(recs, lambda: writer.pid)
    # Erasures and the dashboard are slow beside a query, and must not hold one up. Nothing may hold up a health check.
    reader = recs.reader()
    reading = WorkerThread("queries")
    editor = recs.writer(WAIT_SECONDS)
    editing = WorkerThread("changes", 60)
    observer = recs.reader()
    observing = WorkerThread("dashboard calls")
    checked = recs.namespace()
    checking = WorkerThread("health checks")
    costly = costly or CostlyProcess(recs.settings)
    answerer = Answerer(recs.settings, reader, reading, costly)
    with suppress(StoreError):
        reader.warm_up()

    def asking(
        path: str,
        summary: str,
        kind: type[queries.Q],
        answer: Callable[[Reader, queries.Q], T],
        reply: type[T],
        need: Need = Need.EVERYTHING,
        method: str = "GET",
    ) -> Call:
        async def handle(request: Request) -> Reply:
            public = is_public(request)
            most_bytes = limits.BROWSER_BYTES if public else MAX_BODY_BYTES
            body = await body_of(request, most_bytes) if method == "POST" else b""
            return 200, await answerer.answer(Question(kind, answer, request.scope["query_string"], body, public))

        return Call(method, path, summary, need, reply, handle, kind)

    async def events(request: Request) -> Reply:
        public = is_public(request)
        body = await body_of(request, limits.EVENTS_BYTES if public else MAX_BODY_BYTES)
        return await stored(Post(body, public))

    async def rows(request: Request) -> Reply:
        query = queries.read_query(queries.RowsQuery, parameters_in(request.scope["query_string"], queries.RowsQuery))
        try:
            file = decode_file(query.file)
        except ValueError as cause:
            raise InputError(str(cause)) from None
        return await stored(Post(await body_of(request), file=file, dry_run=query.dry_run))

    async def stored(post: Post) -> Reply:
        receipt = await batcher.submit(post)
        if isinstance(receipt, Unreadable):
            raise HTTPException(*receipt)
        if isinstance(receipt, replies.PartialReceipt):
            return 503, receipt
        if receipt.rejected and not (receipt.accepted or receipt.duplicates or receipt.ignored):
            return 422, replies.Refusal(0, 0, 0, receipt.rejected, receipt.rejected[0].error)
        return 202 if recs.settings.kafka else 200, receipt

    async def items(request: Request) -> Reply:
        body = await body_of(request)
        is_large = len(body) > SMALL_BYTES
        with costly.room_for(len(body)):
            found = await (costly.run(partial(check_large_body, body)) if is_large else editing.run(check_body, body))
            for entries in found.slices:
                await editing.run(put_slice, editor.namespace, entries)
                if is_large:  # or the next list would have to read all of the changes
                    await reading.run(reader.catch_up)
        return found.status, msgspec.Raw(found.reply)

    async def find_items(request: Request) -> Reply:
        given = parameters_in(request.scope["query_string"], queries.SearchQuery)
        return 200, await observing.run(search, observer, queries.read_query(queries.SearchQuery, given))

    async def merge(request: Request) -> Reply:
        query = queries.read_query(queries.MergeQuery, options_in(await body_of(request, SMALL_BYTES)))
        await editing.run(merging.merge, editor, query.guest, query.into)
        return 200, replies.Done()

    async def forget(request: Request) -> Reply:
        query = queries.read_query(queries.UserQuery, parameters_in(request.scope["query_string"], queries.UserQuery))
        return 200, replies.Erasure(found=await editing.run(recs.forget_through, editor, query.user))

    async def stats(_: Request) -> Reply:
        return 200, await asyncio.to_thread(recs.with_lag, await reading.run(reader.stats))

    async def whole_view(_: Request) -> Reply:
        found = await observing.run(overview, observer)
        with_lag = await asyncio.to_thread(recs.with_lag, found.stats)
        return 200, msgspec.structs.replace(found, stats=with_lag, latency=latency_buckets("GET /v1/recommend"))

    async def measures(_: Request) -> Reply:
        return 200, await asyncio.to_thread(metrics.text)

    async def alive(_: Request) -> Reply:
        return 200, Health()

    async def ready(_: Request) -> Reply:
        await checking.run(checked.check_ready)
        return 200, Health()

    lists = replies.Recommendations
    everything = Need.EVERYTHING
    return [
        Call("POST", "/v1/events", "Store events", Need.EVENTS, replies.Receipt, events, record="Event"),
        Call(
            "POST",
            "/v1/rows",
            "Store rows of a file, for `publish`",
            everything,
            replies.Receipt,
            rows,
            queries.RowsQuery,
            record="Event",
        ),
        asking(
            "/v1/recommend", "The best items for a user", queries.RecommendQuery, Reader.recommend, lists, Need.LISTS
        ),
        asking(
            "/v1/recommend",
            "The same for a visit, a cart or given candidates",
            queries.GuestQuery,
            Reader.recommend,
            lists,
            Need.LISTS,
            "POST",
        ),
        asking(
            "/v1/similar", "Items like an item", queries.SimilarQuery, Reader.similar, replies.SimilarItems, Need.LISTS
        ),
        asking("/v1/neighbours", "Users like a user", queries.NeighboursQuery, Reader.neighbours, replies.Neighbours),
        asking(
            "/v1/predict", "How a user would rate an item", queries.PredictQuery, Reader.predict, replies.Prediction
        ),
        asking("/v1/pair", "One cell of the Slope One table", queries.PairQuery, Reader.pair, replies.Pair),
        asking("/v1/user", "A user's ratings and their evidence", queries.UserQuery, Reader.user, replies.Profile),
        asking("/v1/export", "All that is held on a user", queries.UserQuery, Reader.export, replies.Export),
        Call("DELETE", "/v1/user", "Erase a user", everything, replies.Erasure, forget, queries.UserQuery),
        Call("POST", "/v1/merge", "Merge a guest into a user", everything, replies.Done, merge, queries.MergeQuery),
        Call(
            "PUT",
            "/v1/items",
            "Set fields of items in the catalogue",
            everything,
            replies.ItemsReceipt,
            items,
            record="Entry",
        ),
        Call("GET", "/v1/items", "Search titles and ids", everything, Search, find_items, queries.SearchQuery),
        Call("GET", "/v1/stats", "Counts of events, users and items", everything, replies.Stats, stats),
        Call("GET", "/v1/overview", "What the dashboard shows", everything, Overview, whole_view),
        Call("GET", "/metrics", "Metrics for Prometheus", everything, bytes, measures),
        Call("GET", "/healthz", "Whether the process is alive", Need.NOTHING, Health, alive),
        Call("GET", "/readyz", "Whether the store is whole, and takes writes", Need.NOTHING, Health, ready),
    ]
