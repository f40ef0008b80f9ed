"""Twenty minutes of mixed simulated load on a server and a worker, to show that their memory and latency stay level."""

import json
import random
import sys
import time
from itertools import count
from statistics import median

import psutil

from benchmarks import report
from benchmarks.common import Caller, durable_redis, p99
from benchmarks.report import figure
from benchmarks.simulator import simulate
from stream_recs import Publisher, Recommender
from tests.support.kafka import Broker, Worker
from tests.support.processes import Server

_USERS, _ITEMS, _PERIODS = 20_000, 6000, 5


def resident(pid: int) -> str:
    process = psutil.Process(pid)
    return f"{sum(one.memory_info().rss for one in [process, *process.children()]) >> 20} MiB"


def main(minutes: int = 20) -> None:
    chance, rows = random.Random(0), []
    log = simulate(200_000, _USERS, _ITEMS).drop_columns("time").to_pylist()
    with durable_redis() as redis, Broker() as broker, Recommender.open(redis=redis.url) as recs:
        recs.ingest(log)
        with (
            Server(redis=redis.url) as server,
            Worker(redis=redis.url, kafka=broker.address) as worker,
            Publisher.open(kafka=broker.address) as publisher,
        ):
            caller, start, turns = Caller(server.port), time.monotonic(), count()
            for period in range(1, _PERIODS + 1):
                times = []
                while time.monotonic() - start < 60 * minutes * period / _PERIODS:
                    turn, user, item = next(turns), chance.randrange(_USERS), chance.choice(log)["item"]
                    caller.call("/v1/events", "POST", json.dumps(chance.sample(log, 20)).encode())
                    publisher.publish(chance.sample(log, 20))
                    times += [1000 * caller.top_ten(chance.randrange(_USERS)) for _ in range(3)]
                    caller.call(
                        [
                            f"/v1/similar?item={item}",
                            f"/v1/recommend?user={user}&explain=true",
                            f"/v1/neighbours?user={user}",
                        ][turn % 3]
                    )
                    if turn % 50 == 0:
                        caller.call("/v1/items", "PUT", json.dumps({"item": item, "title": f"Take {turn}"}).encode())
                        caller.call("/v1/merge", "POST", json.dumps({"from": f"guest-{turn}", "into": user}).encode())
                    if turn % 500 == 0:
                        caller.call(f"/v1/user?user={user}", "DELETE")
                    time.sleep(0.05)
                memory = (resident(one.process.pid) for one in (server, worker))
                rows.append(
                    [
                        f"{minutes * period // _PERIODS}",
                        f"{recs.stats().events:,}",
                        *memory,
                        f"{figure(median(times))} ms",
                        f"{figure(p99(times))} ms",
                    ]
                )
                print(rows[-1], flush=True)
        assert recs.verify().ok
    report.publish(
        "soak", report.table(("Minute", "Events", "Server", "Worker", "`auto`, median", "99th percentile"), rows)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
