"""Clients that stall, trickle or never read."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil
import pytest

from tests.support.logs import rate
from tests.support.processes import COMMAND, Server, environment, is_running, wait_until

UPLOAD = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 33000000\r\n\r\n["
OPEN_HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Filler: "
LARGE_REPLY = b"GET /v1/recommend?n=2500 HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture
def connect():
    """Opens a connection to a server and sends some bytes."""
    with ExitStack() as stack:

        def opened(server, data):
            line = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=15))
            with suppress(ConnectionError):
                line.sendall(data)
            return line

        yield opened


@pytest.fixture
def large_catalogue(recs):
    """A list of all of it has 10 MB, which is more than the system's buffers take."""
    recs.put_items([{"item": item, "data": {"text": "x" * 4000}} for item in range(2500)])


def reply_on(line):
    with HTTPResponse(line) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())


def connections_of(server):
    return [one for one in psutil.Process(server.process.pid).net_connections() if one.laddr.port == server.port][1:]


def test_every_stall_ends_in_time(store, large_catalogue, connect, tmp_path, monkeypatch):
    shorter = "from stream_recs.server import connections\nconnections.TRANSFER_SECONDS = 2"
    (tmp_path / "sitecustomize.py").write_text(shorter)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Server(**store) as server:
        refused = UPLOAD.replace(b"33000000", b"99000000")
        stalled, head, *trickling = (connect(server, data) for data in (UPLOAD, OPEN_HEAD, UPLOAD, OPEN_HEAD, refused))
        connect(server, b"")
        connect(server, LARGE_REPLY)
        assert server.get("/healthz")[0] == 200

        def all_are_closed():
            for line in trickling:
                with suppress(ConnectionError):
                    line.send(b" ")
            return not connections_of(server)

        wait_until(all_are_closed, 15)
        for line in (stalled, head):
            status, reply = reply_on(line)
            assert status == 408 and "did not arrive whole" in reply["error"]
    assert server.log == ""


def test_stalled_uploads_are_bounded_in_size_and_keep_nobody_out(store, connect):
    with Server(**store) as server:
        assert server.get("/healthz")[0] == 200
        process = psutil.Process(server.process.pid)
        before = process.memory_info().rss
        stalled = [connect(server, UPLOAD.ljust(30 << 20)) for _ in range(16)]
        assert server.post(json.dumps(rate("amy", "x", 3)).encode().ljust(20 << 20))[1]["accepted"] == 1
        assert process.memory_info().rss - before < 300 << 20
        status, reply = reply_on(stalled[0])
        assert status == 503 and "send it again" in reply["error"]
        for line in stalled:
            line.close()


def test_headers_and_pipelines_have_an_end(store, connect):
    with Server(**store) as server:
        assert reply_on(connect(server, OPEN_HEAD + b"x" * (129 << 10)))[0] == 431
        connect(server, (OPEN_HEAD + b"x\r\n\r\n") * 1000)
        assert server.get("/healthz")[0] == 200
        wait_until(lambda: not connections_of(server), 5)


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_sigterm_stops_it_whatever_clients_do(store, large_catalogue, connect, processes):
    with Server(**store, processes=processes) as server:
        unread = connect(server, LARGE_REPLY)
        unread.recv(1, socket.MSG_PEEK)
        stalled, finishing = connect(server, UPLOAD), connect(server, UPLOAD.replace(b"33000000", b"2"))
        connect(server, OPEN_HEAD)
        assert server.get("/v1/user", user="amy")[0] == 200
        family = [child.pid for child in psutil.Process(server.process.pid).children(recursive=True)]
        assert len(family) >= processes
        server.process.terminate()
        try:
            time.sleep(1)
            finishing.sendall(b"]")
            assert reply_on(finishing)[0] == 200
            assert server.process.wait(19) == 0
            assert reply_on(stalled)[0] == 408
        finally:
            stalled.close()
            unread.close()
        wait_until(lambda: not any(map(is_running, family)), 5)
    assert server.log == ""


def test_ctrl_c_while_the_processes_start_prints_no_traceback(store):
    command = [*COMMAND, "serve", "--port", "0", "--processes", "2"]
    with subprocess.Popen(
        command, env=environment(**store), stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: sum(child.cpu_times().user > 0.1 for child in parent.children()) >= 2)
        os.killpg(process.pid, signal.SIGINT)
        log = process.communicate(timeout=30)[1]
    assert "Traceback" not in log
    assert process.returncode == 0
