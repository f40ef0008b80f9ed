"""Events through HTTP, a worker and `replay`, beside the baseline. Each time runs until the journal is compacted."""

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
    medians_of_rounds,
    movielens,
    surprise_data,
    timed,
)
from benchmarks.kafka import packed_rate
from benchmarks.report import Comparison
from stream_recs import Recommender
from stream_recs.store.upkeep.compaction import compact
from tests.support.kafka import Broker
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


def compare(redis: RedisServer) -> Iterator[Comparison]:
    events, million = movielens(), 1_000_209
    with Broker() as broker:
        batched, replayed, baseline, single, packed = medians_of_rounds(
            partial(http_rate, redis, events, 1000, 1),
            partial(replay_rate, redis, dataset(MOVIELENS), len(events)),
            partial(baseline_rate, redis, events),
            partial(http_rate, redis, events, 1, 64),
            partial(packed_rate, redis, broker, events),
        )
    work, floor = "HTTP ingest, batches of 1,000", floor_rate(redis, events)
    yield Comparison(work, batched, NAME, baseline, "events/s")
    yield Comparison(work, batched, "Floor: its bytes written to Redis", floor, "events/s", is_race=False)
    yield Comparison("HTTP ingest, single events on 64 connections", single, NAME, baseline, "events/s")
    yield Comparison("Worker, packed records", packed, NAME, baseline, "events/s")
    yield Comparison("`replay`, the whole command", replayed, NAME, baseline, "events/s")
    rate, theirs = medians_of_rounds(partial(replay_rate, redis, dataset(MOVIELENS_1M), million), surprise_seconds)
    yield Comparison("`replay` of MovieLens 1M", million / rate, "Surprise's `SlopeOne`, load and fit", theirs, "s")
