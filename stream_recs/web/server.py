"""Runs the application on Uvicorn, in one process or in several that share the port."""

import gc
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from stream_recs.errors import SettingsError
from stream_recs.monitoring.logs import start_logging
from stream_recs.monitoring.metrics import SHARED_FOLDER
from stream_recs.recommender import Recommender
from stream_recs.settings import Settings
from stream_recs.web.access import Access
from stream_recs.web.app import create_app
from stream_recs.web.writer import WriterProcess


class _Protocol(HttpToolsProtocol):
    def send_400_response(self, msg: str) -> None:
        """For what never reaches the application, which would otherwise be the one error that is not JSON."""
        body = b'{"error":"request: is not valid HTTP, or its address is over 64 KiB: send long lists in a POST"}'
        head = b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: %d"
        self.transport.write(head % len(body) + b"\r\n\r\n" + body)
        self.transport.close()


def serve(recs: Recommender, listening: Callable[[str], None] | None = None) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in hand are answered. `listening` is told the URL."""
    settings, host, port = recs.settings, recs.settings.host, recs.settings.port
    Access(settings)  # so that unsafe settings are refused before the port is opened
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise SettingsError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    start_logging()
    # No access log: its lines would hold user ids.
    configure = partial(
        uvicorn.Config,
        http=_Protocol,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        ws="none",
    )
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    def announce() -> None:
        logging.getLogger("stream_recs.server").info("Serving on %s", url)
        if listening:
            listening(url)

    if settings.processes == 1:
        with closing(WriterProcess(settings)) as writer:
            server = uvicorn.Server(configure(_application(recs, writer)))
            announce()
            server.run([listener])
        return
    announce()
    with tempfile.TemporaryDirectory(prefix="stream-recs-metrics-") as os.environ[SHARED_FOLDER]:
        config = configure(
            partial(_application_in_child, settings, os.getpid()), factory=True, workers=settings.processes
        )
        Multiprocess(config, [listener]).run()


def _application(recs: Recommender, writer: WriterProcess) -> Starlette:
    import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

    sys.setswitchinterval(0.0002)  # or a busy event loop would keep the lanes waiting for 5 ms
    application = create_app(recs, writer)
    writer.open()
    gc.freeze()  # or each full collection would walk through every module
    return application


def _application_in_child(settings: Settings, parent: int) -> Starlette:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    start_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    return _application(Recommender.from_settings(settings), WriterProcess(settings))
