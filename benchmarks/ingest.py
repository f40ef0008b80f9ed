"""Events through HTTP and `replay`. Each time runs until the journal is compacted."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import uvloop
from surprise import SlopeOne

from benchmarks.baseline import NAME, baseline_rate
from benchmarks.common import (
    MOVIELENS,
    MOVIELENS_1M,
    Event,
    dataset,
    median_of_rounds,
    movielens,
    surprise_data,
    timed,
)
from benchmarks.report import Comparison
from stream_recs import Recommender
from stream_recs.store.upkeep.compaction import compact
from tests.support.processes import RedisServer, Server, run


def http_rate(redis: RedisServer, events: Sequence[Event], batch: int, connections: int) -> float:
    redis.client.flushall()
    bodies = iter([json.dumps(events[at : at + batch]).encode() for at in range(0, len(events), batch)])
    with Server(redis=redis.url, processes=0) as server, Recommender.open(redis=redis.url) as recs:

        async def post_all() -> None:
            await asyncio.gather(*(_post(server.port, bodies) for _ in range(connections)))

        seconds = timed(lambda: uvloop.run(post_all())) + timed(lambda: compact(recs.namespace().home))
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


def floor_rate(redis: RedisServer, events: Sequence[Event]) -> float:
    """The same batches, each merely stored."""
    bodies = [json.dumps(events[at : at + 1000]) for at in range(0, len(events), 1000)]
    return len(events) / timed(lambda: [redis.client.rpush("floor", body) for body in bodies])


def surprise_seconds() -> float:
    data, loading = surprise_data(MOVIELENS_1M)
    return loading + timed(lambda: SlopeOne().fit(data))


def baseline(redis: RedisServer) -> float:
    return median_of_rounds(lambda: baseline_rate(redis, movielens()))


def compare(redis: RedisServer, baseline: float) -> Iterator[Comparison]:
    events, million = movielens(), 1_000_209
    batched, single = (median_of_rounds(partial(http_rate, redis, events, *how)) for how in ((1000, 1), (1, 64)))
    yield Comparison("HTTP ingest, batches of 1,000", batched, NAME, baseline, "events/s")
    yield Comparison(
        "HTTP ingest, batches of 1,000",
        batched,
        "Floor: its bytes written to Redis",
        floor_rate(redis, events),
        "events/s",
        is_race=False,
    )
    yield Comparison("HTTP ingest, single events on 64 connections", single, NAME, baseline, "events/s")
    replayed = median_of_rounds(lambda: replay_rate(redis, dataset(MOVIELENS), len(events)))
    yield Comparison("`replay`, the whole command", replayed, NAME, baseline, "events/s")
    seconds = million / median_of_rounds(lambda: replay_rate(redis, dataset(MOVIELENS_1M), million))
    yield Comparison(
        "`replay` of MovieLens 1M",
        seconds,
        "Surprise's `SlopeOne`, load and fit",
        median_of_rounds(surprise_seconds),
        "s",
    )
