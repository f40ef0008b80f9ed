"""The data, the Redis and the clients that the benchmarks share."""

import compileall
import csv
import gzip
import heapq
import os
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import stream_recs
from tests.support.processes import RedisServer

Event = dict[str, Any]
ROUNDS = 3
MOVIELENS, MOVIELENS_1M = "logs/movielens-100k.csv.gz", "raw/movielens-1m.csv.gz"


def dataset(name: str) -> Path:
    if not (folder := os.environ.get("STREAM_RECS_DATASETS")):
        sys.exit("Set STREAM_RECS_DATASETS to the folder of public logs that docs/benchmarks.md describes.")
    return Path(folder, name)


def read_events(path: Path) -> list[Event]:
    with gzip.open(path, "rt", newline="") as file:
        return [
            {field: text if field in ("user", "item", "type") else float(text) for field, text in row.items() if text}
            for row in csv.DictReader(file)
        ]


@contextmanager
def durable_redis() -> Iterator[RedisServer]:
    """One server for product and peers. It syncs its log before each reply, as the embedded store does."""
    compileall.compile_dir(stream_recs.__path__[0], quiet=1)  # as pip does on an install, and has done for the peers
    options = "--appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --rdbcompression no"
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # a rewrite of the log may outlive its server
    with folder, RedisServer(folder.name, *options.split()) as server:
        yield server


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Caller:
    """A bare HTTP client on one connection, because it shares its cores with what it measures."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._replies = self._socket.makefile("rb")

    def call(self, path: str, method: str = "GET", body: bytes = b"") -> bytes:
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        self._socket.sendall(head.encode() + body)
        status, *headers = iter(self._replies.readline, b"\r\n")
        reply = self._replies.read(next(int(line[15:]) for line in headers if line.startswith(b"content-length:")))
        assert b" 200 " in status, reply
        return reply

    def top_ten(self, user: object, strategy: str = "auto") -> float:
        """The seconds that it takes."""
        start = time.perf_counter()
        assert self.call(f"/v1/recommend?user={user}&strategy={strategy}").count(b'"score"') == 10
        return time.perf_counter() - start


def p99(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=100)[-1]


def medians_of_rounds(*measures: Callable[[], float]) -> list[float]:
    """They take turns, since the machine's pace changes."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


@cache
def movielens() -> list[Event]:
    return read_events(dataset(MOVIELENS))


def surprise_data(name: str) -> Any:
    """Surprise's own way to load a file, which has to be plain text; and the seconds that it takes."""
    from surprise import Dataset, Reader

    with tempfile.NamedTemporaryFile("w") as plain:
        plain.writelines(
            f"{one['user']} {one['item']} {one.get('value') or one['rating']}\n" for one in read_events(dataset(name))
        )
        plain.flush()
        start = time.perf_counter()
        return Dataset.load_from_file(plain.name, Reader()).build_full_trainset(), time.perf_counter() - start


def surprise_top_ten(model: Any, user: str) -> float:
    """The seconds that it takes through `estimate` and inner ids, its quickest way."""
    data, start = model.trainset, time.perf_counter()
    inner = data.to_inner_uid(user)
    seen = {item for item, _ in data.ur[inner]}
    heapq.nlargest(10, (item for item in data.all_items() if item not in seen), key=partial(_estimate, model, inner))
    return time.perf_counter() - start


def _estimate(model: Any, user: int, item: int) -> float:
    return found[0] if isinstance(found := model.estimate(user, item), tuple) else found
