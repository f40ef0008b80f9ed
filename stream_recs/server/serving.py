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
from contextlib import closing, suppress
from functools import partial
from multiprocessing import resource_tracker

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from stream_recs.api.errors import SettingsError, StoreError, StreamRecsError
from stream_recs.api.settings import Settings
from stream_recs.api.tokens import SHORTEST_SAFE_SECRET
from stream_recs.client.recommender import Recommender
from stream_recs.monitoring import SHARED_FOLDER
from stream_recs.monitoring.json_logging import describe_durability, start_logging
from stream_recs.server.access import Access
from stream_recs.server.app import create_app
from stream_recs.server.connections import BoundedProtocol
from stream_recs.server.costly import CostlyProcess
from stream_recs.server.sizing import default_processes
from stream_recs.server.writer import WriterProcess
from stream_recs.store.guard import LossDetector

log = logging.getLogger("stream_recs.server")
_STOP_SECONDS = 10  # for the requests in hand
_STUCK_SECONDS = 30  # after which one of several processes is replaced


class _Supervisor(Multiprocess):
    def __init__(self, config: uvicorn.Config, listener: socket.socket, announce: Callable[[], None]) -> None:
        super().__init__(config, [listener])
        self._announce = announce

    def init_processes(self) -> None:
        """Starts the processes with Ctrl-C held back, since one that is still importing would print a traceback."""
        resource_tracker.ensure_running()  # starting it later would let Ctrl-C through again
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            super().init_processes()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        while not all(process.is_ready(1) for process in self.processes):
            self.handle_signals()
            if self.should_exit.wait(0.02):
                return
            if any(process.exitcode is not None for process in self.processes):
                self.terminate_all()
                self.join_all()
                raise SettingsError("a server process could not start: the line above has the cause")
        self._announce()


def serve(recs: Recommender, listening: Callable[[str], None] | None = None) -> None:
    """Serves until SIGINT or SIGTERM, and returns once the requests in hand are answered or cut off.

    `listening` is told the URL.
    """
    settings = recs.settings
    host = settings.host
    port = settings.port
    Access(settings)  # so that unsafe settings are refused before the port is opened
    is_ipv6 = ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SettingsError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    start_logging()
    # No access log: its lines would hold user ids.
    configure = partial(
        uvicorn.Config,
        http=BoundedProtocol,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_STOP_SECONDS,
        timeout_worker_healthcheck=_STUCK_SECONDS,
        ws="none",
    )
    url_host = f"[{host}]" if is_ipv6 else host
    url = f"http://{url_host}:{listener.getsockname()[1]}"

    def announce() -> None:
        log.info("%s. Serving on %s", describe_durability(recs.namespace().connection), url)
        if settings.token_secret and len(settings.token_secret) < SHORTEST_SAFE_SECRET:
            log.warning("the token secret could be guessed: give it %d random characters", SHORTEST_SAFE_SECRET)
        if listening:
            listening(url)

    processes = settings.processes or default_processes()
    if processes == 1:
        with closing(WriterProcess(settings)) as writer, closing(CostlyProcess(settings)) as costly:
            server = uvicorn.Server(configure(_application(recs, writer, costly)))
            announce()
            server.run([listener])
        return
    with tempfile.TemporaryDirectory(prefix="stream-recs-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        config = configure(partial(_application_in_child, settings, os.getpid()), factory=True, workers=processes)
        _Supervisor(config, listener, announce).run()


def _application(recs: Recommender, writer: WriterProcess, costly: CostlyProcess) -> ASGIApp:
    import scipy.sparse  # noqa: F401  (now, so that no request pays for it)

    sys.setswitchinterval(0.0002)  # or a busy event loop would keep the worker threads waiting for 5 ms
    if not recs.settings.kafka:  # workers would rebuild an emptied store from the topic
        recs.guard = LossDetector()
    with suppress(StoreError):  # /readyz reports it
        recs.namespace().lay_out()
        recs.namespace().check_ready()
    application = create_app(recs, writer, costly)
    writer.open(recs.guard)
    gc.freeze()  # or each full collection would walk through every module
    return application


def _application_in_child(settings: Settings, parent: int) -> ASGIApp:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # Uvicorn handles it by now
    start_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        return _application(Recommender.from_settings(settings), WriterProcess(settings), CostlyProcess(settings))
    except StreamRecsError as error:
        log.error("%s", error)
        sys.exit(1)
