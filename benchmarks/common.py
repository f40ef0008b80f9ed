"""The data, the Redis and the report that the benchmarks share."""

import csv
import gzip
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.processes import RedisServer

Event = dict[str, Any]
ROUNDS = 3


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
    options = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-min-size", "256mb")
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder, *options) as server:
        version = server.client.info("server")["redis_version"]
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, Redis {version}\n")
        yield server


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report_rates(rates: Mapping[str, Sequence[float]]) -> None:
    """Medians of each work's rounds, against the first work's."""
    baseline = statistics.median(next(iter(rates.values())))
    print("| Work | Events/s | Range | Against the first |\n|---|--:|--:|--:|")
    for work, rounds in rates.items():
        rate = statistics.median(rounds)
        print(f"| {work} | {rate:,.0f} | {min(rounds):,.0f} to {max(rounds):,.0f} | {rate / baseline:.2f}x |")
