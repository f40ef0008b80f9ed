"""A worker's health checks and metrics over HTTP."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from hmac import compare_digest

from aiohttp import web

from stream_recs.api.errors import SettingsError
from stream_recs.api.settings import Settings
from stream_recs.monitoring.metrics import CONTENT_TYPE, Metrics


@asynccontextmanager
async def health_checks(settings: Settings, trouble: Callable[[], str | None], metrics: Metrics) -> AsyncIterator[None]:
    async def check(request: web.Request) -> web.Response:
        cause = trouble() if request.path == "/readyz" else None
        if cause:
            return web.json_response({"error": cause}, status=503)
        return web.json_response({"status": "ok"})

    async def measures(request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if settings.api_key and not compare_digest(given, f"Bearer {settings.api_key}".encode()):
            return web.json_response({"error": "Authorization: expected `Bearer` and the API key"}, status=401)
        return web.Response(body=await asyncio.to_thread(metrics.text), headers={"Content-Type": CONTENT_TYPE})

    app = web.Application()
    app.add_routes([web.get("/healthz", check), web.get("/readyz", check), web.get("/metrics", measures)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.health_port).start()
        except OSError as error:
            raise SettingsError(
                f"cannot listen on {settings.host}, port {settings.health_port}: {error.strerror}"
            ) from None
        yield
    finally:
        await runner.cleanup()
