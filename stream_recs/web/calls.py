"""The HTTP calls. Each is one row of a table, from which both the routes and the OpenAPI document are made."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qs

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from stream_recs import queries, replies
from stream_recs.errors import InputError, StoreError
from stream_recs.events.decoding import TooMany, decode_body
from stream_recs.outcomes import Outcomes
from stream_recs.publishing.publisher import Publisher
from stream_recs.recommender import Recommender
from stream_recs.web.access import Need, check_user
from stream_recs.web.batcher import Batcher
from stream_recs.web.forwarding import Forwarder

MAX_BODY_BYTES = 32 << 20
_WAIT_SECONDS = 5  # for a query's turn, or for paused writes to resume; then 503
T = TypeVar("T")
Handler = Callable[[Request], Awaitable[tuple[int, object]]]


class Health(msgspec.Struct):
    status: str = "ok"


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str
    summary: str
    need: Need
    reply: type
    handle: Handler
    query: type[queries.Query] | None = None


def calls(recs: Recommender) -> list[Call]:
    batcher, reader = Batcher(_destination(recs)), recs.reader()
    reading = ThreadPoolExecutor(1, "reader")

    async def in_turn(read: Callable[[], T]) -> tuple[int, T]:
        deadline = time.monotonic() + _WAIT_SECONDS

        def unless_late() -> T:
            if time.monotonic() > deadline:
                raise StoreError("too many queries are waiting, or Redis is slow to answer")
            return read()

        return 200, await asyncio.get_running_loop().run_in_executor(reading, unless_late)

    def asking(
        path: str, summary: str, need: Need, kind: type[queries.Q], answer: Callable[[queries.Q], T], reply: type[T]
    ) -> Call:
        async def handle(request: Request) -> tuple[int, T]:
            query = recs.settings.query(kind, _parameters(request, kind))
            check_user(request, getattr(query, "user", None))
            return await in_turn(lambda: answer(query))

        return Call("GET", path, summary, need, reply, handle, kind)

    async def events(request: Request) -> tuple[int, replies.Receipt]:
        receipt = await batcher.submit(records := await _records(request))
        if isinstance(receipt, replies.PartialReceipt):
            return 503, receipt
        if records and len(receipt.rejected) == len(records):
            return 422, replies.Refusal(0, 0, 0, receipt.rejected, receipt.rejected[0].error)
        return 202 if recs.settings.kafka else 200, receipt

    async def recommend_for_guest(request: Request) -> tuple[int, replies.Recommendations]:
        given = _parameters(request, queries.RecommendQuery) | await _options(request)
        query = recs.settings.query(queries.GuestQuery, given)
        check_user(request, query.user)
        return await in_turn(lambda: reader.recommend(query))

    async def stats(_: Request) -> tuple[int, replies.Stats]:
        status, counts = await in_turn(reader.stats)
        return status, await asyncio.to_thread(recs.with_lag, counts)

    async def alive(_: Request) -> tuple[int, Health]:
        return 200, Health()

    async def ready(_: Request) -> tuple[int, Health]:
        await in_turn(reader.view.shard.state)
        return 200, Health()

    return [
        Call("POST", "/v1/events", "Store events", Need.EVENTS, replies.Receipt, events),
        asking(
            "/v1/recommend",
            "The best items for a user",
            Need.LISTS,
            queries.RecommendQuery,
            reader.recommend,
            replies.Recommendations,
        ),
        asking(
            "/v1/similar", "Items like an item", Need.LISTS, queries.SimilarQuery, reader.similar, replies.SimilarItems
        ),
        asking(
            "/v1/neighbours",
            "Users like a user",
            Need.EVERYTHING,
            queries.NeighboursQuery,
            reader.neighbours,
            replies.Neighbours,
        ),
        asking(
            "/v1/predict",
            "How a user would rate an item",
            Need.EVERYTHING,
            queries.PredictQuery,
            reader.predict,
            replies.Prediction,
        ),
        asking(
            "/v1/pair", "One cell of the Slope One table", Need.EVERYTHING, queries.PairQuery, reader.pair, replies.Pair
        ),
        asking(
            "/v1/user",
            "A user's ratings and their evidence",
            Need.EVERYTHING,
            queries.UserQuery,
            reader.user,
            replies.Profile,
        ),
        Call(
            "POST",
            "/v1/recommend",
            "The same for a visit or a cart, or among given candidates",
            Need.LISTS,
            replies.Recommendations,
            recommend_for_guest,
            queries.GuestQuery,
        ),
        Call("GET", "/v1/stats", "Counts of events, users and items", Need.EVERYTHING, replies.Stats, stats),
        Call("GET", "/healthz", "Whether the process is alive", Need.NOTHING, Health, alive),
        Call("GET", "/readyz", "Whether the store answers", Need.NOTHING, Health, ready),
    ]


def _destination(recs: Recommender) -> Callable[[Sequence[object]], Outcomes]:
    if not recs.settings.kafka:
        return recs.writer(_WAIT_SECONDS).ingest
    return Forwarder(Publisher.from_settings(recs.settings), recs.writer(patience=0)).forward


def _parameters(request: Request, kind: type[queries.Query]) -> dict[str, Any]:
    try:
        given = parse_qs(request.scope["query_string"].decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("query: is not percent-encoded UTF-8") from None
    options = queries.options_of(kind)
    if twice := [
        name for name in given if len(given[name]) > 1 and name in options and not queries.repeats(options[name])
    ]:
        raise InputError(f"{twice[0]}: is given more than once")
    return {name: values if len(values) > 1 else values[0] for name, values in given.items()}


async def _options(request: Request) -> dict[str, Any]:
    body = await _body(request)
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"body: expected a JSON object: {error}") from None


async def _records(request: Request) -> list[object]:
    body = await _body(request)
    try:
        return decode_body(body)
    except ValueError as error:
        raise HTTPException(413 if isinstance(error, TooMany) else 400, f"body: {error}") from None


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"body: larger than {MAX_BODY_BYTES >> 20} MiB: send smaller batches")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
