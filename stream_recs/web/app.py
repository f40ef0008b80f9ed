"""The ASGI application: routes, access checks and errors as JSON."""

from collections.abc import Awaitable, Callable, Mapping

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from stream_recs.errors import InputError, StoreError
from stream_recs.recommender import Recommender
from stream_recs.web.access import Access
from stream_recs.web.calls import Call, calls
from stream_recs.web.docs_page import docs_page
from stream_recs.web.openapi import openapi


def create_app(recs: Recommender) -> Starlette:
    access, table = Access(recs.settings), calls(recs)
    document = openapi(table)

    def route(call: Call) -> Route:
        async def endpoint(request: Request) -> Response:
            access.check(request, call.need)
            return _json(*await call.handle(request))

        return Route(call.path, endpoint, methods=[call.method])

    routes = [
        *map(route, table),
        Route("/openapi.json", _always(lambda: _json(200, document))),
        Route("/docs", _always(lambda: HTMLResponse(docs_page(document)))),
        Route("/", _always(lambda: RedirectResponse("/docs"))),
    ]
    origins = recs.settings.allowed_origins
    cors = Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    handlers = dict.fromkeys((HTTPException, InputError, StoreError, ClientDisconnect), _error)
    return Starlette(routes=routes, middleware=[cors] if origins else [], exception_handlers=handlers)


def _always(respond: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(_: Request) -> Response:
        return respond()

    return endpoint


def _json(status: int, reply: object, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        msgspec.json.encode(reply), status, {"Retry-After": "1"} if status == 503 else headers, "application/json"
    )


async def _error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json(error.status_code, {"error": error.detail}, error.headers)
    return _json(503 if isinstance(error, StoreError) else 400, {"error": str(error)})
