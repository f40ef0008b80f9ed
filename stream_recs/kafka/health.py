"""A worker's health checks over HTTP."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from stream_recs.errors import SettingsError
from stream_recs.settings import Settings


@asynccontextmanager
async def health_checks(settings: Settings, trouble: Callable[[], str | None]) -> AsyncIterator[None]:
    async def check(request: web.Request) -> web.Response:
        if request.path == "/readyz" and (cause := trouble()):
            return web.json_response({"error": cause}, status=503)
        return web.json_response({"status": "ok"})

    app = web.Application()
    app.add_routes([web.get("/healthz", check), web.get("/readyz", check)])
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
