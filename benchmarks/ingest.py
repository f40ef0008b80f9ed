"""MovieLens 100K through HTTP and `replay`, beside the baseline. Each time runs until the journal is settled."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import uvloop

from benchmarks import baseline
from benchmarks.common import ROUNDS, Event, dataset, durable_redis, read_events, report_rates, timed
from stream_recs import Recommender
from stream_recs.store.settling import settle
from tests.support.processes import RedisServer, Server, run


def http_rate(redis: RedisServer, events: Sequence[Event], batch: int, connections: int) -> float:
    redis.client.flushall()
    bodies = iter([json.dumps(events[at : at + batch]).encode() for at in range(0, len(events), batch)])
    with Server(redis=redis.url) as server, Recommender.open(redis=redis.url) as recs:

        async def post_all() -> None:
            await asyncio.gather(*(_post(server.port, bodies) for _ in range(connections)))

        seconds = timed(lambda: uvloop.run(post_all())) + timed(lambda: settle(recs.namespace().home))
        assert recs.stats().events == len(events) and recs.verify().ok
    return len(events) / seconds


async def _post(port: int, bodies: Iterator[bytes]) -> None:
    """A bare client, because it shares its cores with what it measures."""
    replies, requests = await asyncio.open_connection("127.0.0.1", port)
    for body in bodies:
        requests.write(
            b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        reply = await replies.readuntil(b"]}")
        assert reply.startswith(b"HTTP/1.1 200"), reply
    requests.close()


def replay_rate(redis: RedisServer, path: Path, events: int) -> float:
    redis.client.flushall()
    seconds = timed(lambda: run("replay", path, redis=redis.url).check_returncode())
    with Recommender.open(redis=redis.url) as recs:
        assert recs.stats().events == events and recs.verify().ok
    return events / seconds


def main() -> None:
    events, rates = read_events(path := dataset("logs/movielens-100k.csv.gz")), defaultdict(list)
    with durable_redis() as redis:
        for _ in range(ROUNDS):
            rates[baseline.NAME].append(baseline.baseline_rate(redis, events))
            rates["HTTP, batches of 1,000 on one connection"].append(http_rate(redis, events, 1000, 1))
            rates["HTTP, single events on 64 connections"].append(http_rate(redis, events, 1, 64))
            rates["`replay`, the whole command"].append(replay_rate(redis, path, len(events)))
    report_rates(rates)


if __name__ == "__main__":
    main()
