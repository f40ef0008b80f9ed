"""Runs the application on Uvicorn."""

import socket
import sys

import uvicorn

from stream_recs.errors import SettingsError
from stream_recs.recommender import Recommender
from stream_recs.web.app import create_app


def serve(recs: Recommender) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in hand are answered."""
    app, host, port = create_app(recs), recs.settings.host, recs.settings.port
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise SettingsError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

    address = f"[{host}]" if ":" in host else host
    print(f"Serving on http://{address}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    # No access log: its lines would hold user ids.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        ws="none",
    )
    uvicorn.Server(config).run([listener])
