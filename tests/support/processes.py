"""Real processes on loopback: Redis, `serve` and the other commands."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
import redis

from stream_recs.store.connection.embedded import find_server

COMMAND = [sys.executable, "-m", "stream_recs"]


def free_port():
    """One below those that the kernel hands out, or any connection could take it before it is used."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def environment(**settings):
    """The caller's environment with exactly these stream-recs settings."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("STREAM_RECS_")}
    return plain | {f"STREAM_RECS_{name.upper()}": str(value) for name, value in settings.items()}


def run(*arguments, cwd=None, stdin=None, timeout=300, **settings):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), cwd=cwd, input=stdin, capture_output=True, text=True, timeout=timeout
    )


class RedisServer:
    def __init__(self, folder, *options, password=None):
        self.folder, self.port = Path(folder), free_port()
        self.options = [*options, *(["--requirepass", password] if password else [])]
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0))
        self.start()

    def start(self):
        program = find_server("redis-server") or find_server("valkey-server")
        command = [program, *self._arguments(), "--bind", "127.0.0.1", "--port", str(self.port), *self.options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def _arguments(self):
        return ["--save", ""]

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Sentinel(RedisServer):
    """Watches the master on a port as the service `recs`. `settings` are more lines of its configuration."""

    def __init__(self, folder, master_port, *settings, password=None):
        lines = [f"sentinel monitor recs 127.0.0.1 {master_port} 1", "sentinel down-after-milliseconds recs 500"]
        Path(folder, "sentinel.conf").write_text("\n".join([*lines, *settings, ""]))
        super().__init__(folder, password=password)

    def _arguments(self):
        return ["sentinel.conf", "--sentinel"]


class Client:
    def __init__(self, port):
        self.port = port

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return reply, reply.read()
        finally:
            connection.close()

    def call(self, method, path, body=None, headers=None):
        if not isinstance(body, bytes | None):
            body = json.dumps(body).encode()
        reply, content = self.request(method, path, body, headers)
        return reply.status, json.loads(content)

    def get(self, path, headers=None, **query):
        return self.call("GET", f"{path}?{urlencode(query, doseq=True)}", None, headers)

    def post(self, events, headers=None):
        return self.call("POST", "/v1/events", events, headers)


class Server(Client):
    """`stream-recs serve` on a free port, with a client for it. One process starts sooner than the default, 0."""

    def __init__(self, *arguments, cwd=None, processes=1, **settings):
        settings |= {"processes": processes} if processes else {}
        command = [*COMMAND, *(arguments or ["serve"]), "--port", "0"]
        self.process = subprocess.Popen(
            command, env=environment(**settings), cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        line = self.process.stderr.readline()
        assert "Serving on " in line, line + self.process.stderr.read()
        self.greeting = json.loads(line)["message"]
        self.url = self.greeting.split()[-1]
        super().__init__(int(self.url.rpartition(":")[2]))

    def children(self):
        return [child.pid for child in psutil.Process(self.process.pid).children()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.log = self.process.communicate(timeout=30)[1]
