"""What each HTTP call does."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs.api import queries, replies
from stream_recs.api.errors import InputError, StoreError
from stream_recs.api.events.rows import decode_file
from stream_recs.api.options import read_query
from stream_recs.client.recommender import Recommender
from stream_recs.monitoring.metrics import Metrics, latency_buckets
from stream_recs.read.reader import Reader
from stream_recs.read.readiness import catch_up, warm_up
from stream_recs.read.reports import report
from stream_recs.server import limits, tokens, turns
from stream_recs.server.access import is_public, user_of
from stream_recs.server.batcher import Batcher
from stream_recs.server.costly import CostlyProcess
from stream_recs.server.dispatch import Answerer, Question
from stream_recs.server.items import check_body, check_large_body, put_slice
from stream_recs.server.overview import overview
from stream_recs.server.posts import Post, Unreadable
from stream_recs.server.requests import MAX_BODY_BYTES, SMALL_BYTES, body_of, options_in, query_in_url, records_in
from stream_recs.server.search import search
from stream_recs.server.threads import WAIT_SECONDS, WorkerThread
from stream_recs.server.upkeep import Upkeep
from stream_recs.server.writer import WriterProcess
from stream_recs.write import catalogue, merging, placements

_EDIT_WAIT_SECONDS = 60
_PLACEMENTS_BYTES = 1 << 20
_LIST_PATHS = ("/v1/recommend", "/v1/similar", "/v1/lists")


class Reply(NamedTuple):
    status: int
    body: object


Handler = Callable[[Request], Awaitable[Reply]]


class Health(msgspec.Struct):
    status: str = "ok"


class Handlers:
    """Blocking work runs on four worker threads, each with its own access to the store.

    So a slow edit or the dashboard cannot hold up a query, and nothing can hold up a health check.
    """

    def __init__(self, recs: Recommender, writer: WriterProcess, costly: CostlyProcess) -> None:
        self._recs = recs
        self._costly = costly
        self._metrics = Metrics(recs, lambda: writer.pid)

        self._reader = recs.reader()
        self._query_thread = WorkerThread("queries", together=self._reader.together)
        takes_turns = turns.are_taken() and not recs.settings.kafka
        self._batcher = Batcher(writer.store, lambda: self._query_thread.is_crowded, takes_turns)
        self._editor = recs.writer(WAIT_SECONDS)
        self._edit_thread = WorkerThread("changes", _EDIT_WAIT_SECONDS)
        self._dashboard_reader = recs.reader()
        self._dashboard_thread = WorkerThread("dashboard calls")
        self._health_namespace = recs.namespace()
        self._health_thread = WorkerThread("health checks")

        self._answerer = Answerer(recs.settings, self._reader, self._query_thread, costly)
        self.upkeep = Upkeep(self._reader, self._query_thread, costly)
        with suppress(StoreError):
            warm_up(self._reader)
        if self._reader.is_worth_compiling:
            costly.warm_up()

    async def answer_query(
        self, kind: type[queries.Query], answer: Callable[[Reader, Any], object], request: Request
    ) -> Reply:
        public = is_public(request)
        body = b""
        if request.method == "POST":
            body = await body_of(request, limits.BROWSER_BYTES if public else MAX_BODY_BYTES)
        question = Question(kind, answer, request.scope["query_string"], body, public, user_of(request))
        self.upkeep.has_callers = True
        return Reply(200, await self._answerer.answer(question))

    async def post_events(self, request: Request) -> Reply:
        public = is_public(request)
        user = user_of(request)
        body = await body_of(
            request, tokens.EVENTS_BYTES if user else limits.EVENTS_BYTES if public else MAX_BODY_BYTES
        )
        return await self._store(Post(body, public, token_user=user, may_buy=self._recs.settings.token_purchases))

    async def post_rows(self, request: Request) -> Reply:
        query = query_in_url(request, queries.RowsQuery)
        try:
            file = decode_file(query.file)
        except ValueError as cause:
            raise InputError(str(cause)) from None
        return await self._store(Post(await body_of(request), file=file, dry_run=query.dry_run))

    async def _store(self, post: Post) -> Reply:
        receipt = await self._batcher.submit(post)
        if isinstance(receipt, Unreadable):
            raise HTTPException(receipt.status, receipt.cause)
        if isinstance(receipt, replies.PartialReceipt):
            return Reply(503, receipt)
        if receipt.rejected and not (receipt.accepted or receipt.duplicates or receipt.ignored):
            first_error = receipt.rejected[0].error
            refusal = replies.Refusal(accepted=0, duplicates=0, ignored=0, rejected=receipt.rejected, error=first_error)
            return Reply(422, refusal)
        return Reply(202 if self._recs.settings.kafka else 200, receipt)

    async def forget(self, request: Request) -> Reply:
        query = query_in_url(request, queries.UserQuery)
        found = await self._edit_thread.run(self._recs.forget_through, self._editor, query.user)
        return Reply(200, replies.Erasure(found=found))

    async def merge(self, request: Request) -> Reply:
        body = await body_of(request, SMALL_BYTES)
        query = read_query(queries.MergeQuery, options_in(body))
        await self._edit_thread.run(merging.merge, self._editor, query.guest, query.into)
        return Reply(200, replies.Done())

    async def put_items(self, request: Request) -> Reply:
        body = await body_of(request)
        is_large = len(body) > SMALL_BYTES
        with self._costly.room_for(len(body)):
            if is_large:
                checked = await self._costly.run(partial(check_large_body, body))
            else:
                checked = await self._edit_thread.run(check_body, body)
            for entries in checked.slices:
                await self._edit_thread.run(put_slice, self._editor.namespace, entries)
                if is_large:  # or the next list would have to read all of the changes
                    await self._query_thread.run(catch_up, self._reader)
        return Reply(checked.status, msgspec.Raw(checked.reply))

    async def get_items(self, request: Request) -> Reply:
        query = query_in_url(request, queries.SearchQuery)
        if query.item and query.search:
            raise InputError("search: cannot go with `item`")
        answer = Reader.items if query.item else search
        return Reply(200, await self._dashboard_thread.run(answer, self._dashboard_reader, query))

    async def delete_items(self, request: Request) -> Reply:
        query = query_in_url(request, queries.ItemsQuery)
        found = await self._edit_thread.run(catalogue.delete_items, self._editor.namespace, query.item)
        return Reply(200, replies.Deletion(found=found))

    async def put_placements(self, request: Request) -> Reply:
        records = records_in(await body_of(request, _PLACEMENTS_BYTES))
        checked = await self._query_thread.run(placements.checked_placements, self._reader, records)
        await self._edit_thread.run(
            placements.put_placements, self._editor.namespace, checked, self._recs.settings.currency
        )
        return Reply(200, replies.Done())

    async def get_placements(self, _: Request) -> Reply:
        return Reply(200, await self._query_thread.run(self._reader.placements))

    async def delete_placement(self, request: Request) -> Reply:
        query = query_in_url(request, queries.PlacementQuery)
        found = await self._edit_thread.run(placements.delete_placement, self._editor.namespace, query.name)
        return Reply(200, replies.Deletion(found=found))

    async def report(self, request: Request) -> Reply:
        query = query_in_url(request, queries.ReportQuery)
        namespace = self._dashboard_reader.namespace
        return Reply(200, await self._dashboard_thread.run(report, namespace, query, self._recs.settings.currency))

    async def stats(self, _: Request) -> Reply:
        stats = await self._query_thread.run(self._reader.stats)
        return Reply(200, await asyncio.to_thread(self._recs.with_lag, stats))

    async def overview(self, _: Request) -> Reply:
        found = await self._dashboard_thread.run(overview, self._dashboard_reader)
        stats = await asyncio.to_thread(self._recs.with_lag, found.stats)
        return Reply(200, msgspec.structs.replace(found, stats=stats, latency=latency_buckets(_LIST_PATHS)))

    async def metrics(self, _: Request) -> Reply:
        return Reply(200, await asyncio.to_thread(self._metrics.text))

    async def alive(self, _: Request) -> Reply:
        return Reply(200, Health())

    async def ready(self, _: Request) -> Reply:
        await self._health_thread.run(self._health_namespace.check_ready)
        return Reply(200, Health())
