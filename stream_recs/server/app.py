"""The ASGI application: routes, access checks and errors as JSON."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from stream_recs.api.errors import InputError, StreamRecsError
from stream_recs.client.recommender import Recommender
from stream_recs.monitoring.metrics import CONTENT_TYPE, REFUSALS, REQUEST_SECONDS
from stream_recs.server.access import Access
from stream_recs.server.calls import calls
from stream_recs.server.costly import CostlyProcess
from stream_recs.server.handlers import Handlers
from stream_recs.server.openapi import Error, openapi
from stream_recs.server.writer import WriterProcess

log = logging.getLogger("stream_recs.server")
_DASHBOARD = Path(__file__).with_name("dashboard")
_SCRIPTS = Path(__file__).with_name("scripts")
# Pictures of items may come from any host, once the operator has chosen to show them.
_POLICY = "default-src 'self'; img-src data: http: https:; frame-ancestors 'none'; form-action 'none'"
_PAGE_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(recs: Recommender, writer: WriterProcess, costly: CostlyProcess) -> ASGIApp:
    access = Access(recs.settings)
    handlers = Handlers(recs, writer, costly)
    table = calls(handlers)
    document = openapi(table)
    of_dashboard = REQUEST_SECONDS.labels("dashboard")
    last_trouble = ""

    def route(path: str) -> Route:
        by_method = {call.method: call for call in table if call.path == path}
        timers = {method: REQUEST_SECONDS.labels(f"{method} {path}") for method in by_method}

        async def endpoint(request: Request) -> Response:
            nonlocal last_trouble
            call = by_method.get(request.method) or by_method["GET"]
            start = time.perf_counter()
            headers = None
            try:
                access.check(request, call.need)
                status, reply = await call.handle(request)
            except HTTPException as error:
                status = error.status_code
                reply = Error(error.detail)
                headers = error.headers
            except (StreamRecsError, ClientDisconnect) as error:
                status = 400 if isinstance(error, InputError | ClientDisconnect) else 503
                reply = Error(str(error))
            except asyncio.CancelledError:  # Uvicorn would answer 500
                status = 503
                reply = Error("the server stopped before the call ended; a write may have been stored")
            timer = of_dashboard if "x-dashboard" in request.headers else timers[call.method]
            timer.observe(time.perf_counter() - start)
            if status >= 400:
                REFUSALS.labels(f"{call.method} {path}", status).inc()
            if status == 503:
                trouble = getattr(reply, "error", "")
                if trouble != last_trouble:
                    last_trouble = trouble
                    log.warning("%s %s: %s", call.method, path, trouble)
            if isinstance(reply, bytes):  # the metrics
                return Response(reply, media_type=CONTENT_TYPE)
            return _json(status, reply, headers)

        return Route(path, endpoint, methods=list(by_method))

    files = {f"/{file.relative_to(_DASHBOARD.parent)}": file for file in _DASHBOARD.rglob("*.*")}
    files |= {"/": _DASHBOARD / "index.html", "/docs": _DASHBOARD / "docs.html"}
    paths = dict.fromkeys(call.path for call in table)
    routes = [
        *(route(path) for path in paths),
        Route("/openapi.json", _always(lambda: _json(200, document))),
        *(Route(path, _always(partial(FileResponse, file, headers=_PAGE_HEADERS))) for path, file in files.items()),
        *(Route(f"/{file.name}", _always(partial(_script, file))) for file in _SCRIPTS.iterdir()),
    ]
    others = Starlette(
        routes=routes, exception_handlers={HTTPException: _no_route}, lifespan=lambda _: handlers.upkeep.running()
    )
    endpoints = {(method, one.path): one.endpoint for one in routes[: len(paths)] for method in one.methods or ()}

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        """Finds a call by its exact path, which takes a tenth of the time that the router and its layers do."""
        endpoint = endpoints.get((scope.get("method", ""), scope.get("path", "")))
        respond = await endpoint(Request(scope, receive)) if endpoint else others
        await respond(scope, receive, send)

    origins = recs.settings.allowed_origins
    if not origins:
        return application
    return CORSMiddleware(application, origins, allow_methods=["*"], allow_headers=["*"], max_age=7200)


def _script(file: Path) -> Response:
    """Any site's page may load the client."""
    headers = {"Access-Control-Allow-Origin": "*", "Cache-Control": "max-age=300", "X-Content-Type-Options": "nosniff"}
    return FileResponse(file, headers=headers, media_type="text/javascript" if file.suffix == ".js" else "text/plain")


def _always(respond: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(_: Request) -> Response:
        return respond()

    return endpoint


def _json(status: int, reply: object, headers: Mapping[str, str] | None = None) -> Response:
    if status == 503:
        headers = {"Retry-After": "1"}
    return Response(msgspec.json.encode(reply), status, headers, "application/json")


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _json(error.status_code, Error(error.detail), error.headers)
