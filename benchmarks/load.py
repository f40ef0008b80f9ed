"""Lists a second under a site's load, from `wrk` on 32 connections, beside a model that learns nothing."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.common import MOVIELENS, Caller, dataset, medians_of_rounds
from benchmarks.report import Comparison
from tests.support.processes import RedisServer, Server, free_port, run, wait_until

_SECONDS = 10
_USERS, _ITEMS = 943, 1682
_SHARE_OF_LISTS = 0.9


def lists_a_second(port: int, seconds: int = _SECONDS) -> float:
    script = Path(__file__).with_suffix(".lua")
    command = f"wrk -t1 -c32 -d{seconds}s -s {script} http://127.0.0.1:{port} -- {_USERS} {_ITEMS}"
    said = subprocess.check_output(command.split(), text=True)
    assert "Non-2xx" not in said and "Socket errors" not in said, said
    return _SHARE_OF_LISTS * float(re.search(r"Requests/sec: +([\d.]+)", said)[1])


@contextmanager
def als_server(redis: RedisServer) -> Iterator[int]:
    def answers() -> bool:
        with suppress(OSError):
            return bool(Caller(port).top_ten(1))
        return False

    port = free_port()
    command = f"-m uvicorn benchmarks.als_server:app --workers 2 --port {port} --no-access-log --log-level warning"
    settings = {"REDIS_URL": redis.url, "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen([sys.executable, *command.split()], env=os.environ | settings)
    try:
        wait_until(answers, 120)
        yield port
    finally:
        process.terminate()
        process.wait()


def compare(redis: RedisServer) -> Iterator[Comparison]:
    redis.client.flushall()
    run("replay", dataset(MOVIELENS), redis=redis.url).check_returncode()
    with als_server(redis) as their_port, Server(redis=redis.url, processes=2) as server:
        ports = (server.port, their_port)
        for port in ports:
            lists_a_second(port, 3)
        ours, theirs = medians_of_rounds(*(partial(lists_a_second, port) for port in ports))
    yield Comparison("`auto` under load, with clicks", ours, "`implicit`'s ALS behind FastAPI", theirs, "lists/s")
