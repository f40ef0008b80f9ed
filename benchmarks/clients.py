"""What the Python clients add to a call, and how fast frames go in and lists come out."""

import asyncio
import http.client
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow.parquet

from benchmarks import report
from benchmarks.common import durable_redis, timed
from benchmarks.simulator import simulate
from stream_recs import AsyncClient, Client, Recommender
from tests.support.processes import Server, run

CALLS = 1000
OPTIONS = {"strategy": "popular"}


async def call_times(server: Server) -> list[float]:
    """The median milliseconds of one call through `http.client`, `Client` and `AsyncClient`, in turn."""
    bare = http.client.HTTPConnection("127.0.0.1", server.port)

    def bare_call() -> None:
        bare.request("POST", "/v1/recommend", json.dumps(OPTIONS).encode())
        json.loads(bare.getresponse().read())

    spans = []
    with Client(server.url) as blocking:
        async with AsyncClient(server.url) as awaiting:
            for _ in range(CALLS):
                own = [timed(bare_call), timed(partial(blocking.recommend, **OPTIONS))]
                start = time.perf_counter()
                await awaiting.recommend(**OPTIONS)
                spans.append([*own, time.perf_counter() - start])
    return [1000 * median(own) for own in zip(*spans, strict=True)]


def main() -> None:
    table = simulate(1_000_000, 20_000, 4000)
    frame = table.to_pandas()
    rows = []
    with durable_redis() as redis, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.parquet")
        pyarrow.parquet.write_table(table, path)
        for label, method, given in (
            ("`ingest` of a frame of a million rows", "ingest", frame),
            ("`replay` of that frame", "replay", frame),
            ("`replay` of the same as Parquet", "replay", path),
        ):
            redis.client.flushall()
            with Recommender.open(redis=redis.url) as recs:
                rows.append((label, f"{timed(partial(getattr(recs, method), given)):.1f} s"))

        command = partial(run, "recommend", "--all", "--output", Path(folder, "lists.csv"), redis=redis.url)
        rows.append(
            ("`recommend --all`, 20,000 users", f"{20_000 / timed(lambda: command().check_returncode()):,.0f} lists/s")
        )
        with Server(redis=redis.url) as server, Client(server.url) as client, Recommender.open(redis=redis.url) as recs:
            for label, caller in (("`Client`", client), ("`Recommender`", recs)):
                seconds = sum(timed(partial(caller.recommend, user)) for user in range(3 * CALLS))
                rows.append((f"`recommend` in a loop, through {label}", f"{3 * CALLS / seconds:,.0f} lists/s"))
            bare, *others = asyncio.run(call_times(server))
    rows.append(("A call through `http.client`", f"{bare:.2f} ms"))
    rows += [
        (f"What `{name}` adds", f"{own - bare:.2f} ms")
        for name, own in zip(("Client", "AsyncClient"), others, strict=True)
    ]
    report.publish("clients", report.table(("Work", "Measured"), rows))


if __name__ == "__main__":
    main()
