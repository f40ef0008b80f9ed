"""MovieLens 100K through Kafka and a worker, beside a Faust agent that does nothing."""

import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.common import (
    Event,
    medians_of_rounds,
    movielens,
    timed,
)
from benchmarks.report import Comparison
from stream_recs import Publisher, Recommender
from stream_recs.store.upkeep.compaction import compact
from tests.support.kafka import Broker, Worker
from tests.support.processes import RedisServer, Server, wait_until


def worker_rate(redis: RedisServer, broker: Broker, fill: Callable[[str], object], total: int) -> float:
    """From when the worker has found its starting offsets in a full topic until the journal is settled."""
    redis.client.flushall()
    settings = {"redis": redis.url, "kafka": broker.address, "namespace": uuid.uuid4().hex}
    fill(f"{settings['namespace']}.events")
    with Recommender.open(**settings) as recs, Worker(**settings):
        shard = recs.namespace().home
        while not shard.state().position:
            time.sleep(0.001)
        seconds = timed(lambda: wait_until(lambda: shard.state().events == total, 300)) + timed(lambda: compact(shard))
        assert recs.verify().ok
    return total / seconds


def packed_rate(redis: RedisServer, broker: Broker, events: Sequence[Event]) -> float:
    def publish(topic: str) -> None:
        with Publisher.open(kafka=broker.address, topic=topic) as publisher:
            publisher.publish(events)

    return worker_rate(redis, broker, publish, len(events))


def idle_rate(broker: Broker, events: Sequence[Event]) -> float:
    broker.produce(topic := uuid.uuid4().hex, events)
    command = [sys.executable, "-m", "benchmarks.idle_agent", broker.address, topic, str(len(events))]
    return float(subprocess.check_output(command))


def delays(redis: RedisServer, broker: Broker, events: Sequence[Event]) -> list[float]:
    """Milliseconds from publishing an event until a server's list for its user no longer holds its item."""
    settings, found = {"redis": redis.url, "kafka": broker.address, "namespace": uuid.uuid4().hex}, []
    with Publisher.open(**settings) as publisher, Worker(**settings), Server(**settings) as server:
        publisher.publish(events)
        wait_until(lambda: server.get("/v1/stats")[1]["events"] == len(events), 60)

        def top(user: int) -> str:
            return server.get("/v1/recommend", user=user, n=1)[1]["items"][0]["item"]

        for user in range(1, 201):
            item, start = top(user), time.perf_counter()
            publisher.publish({"user": user, "item": item, "type": "click"})
            while top(user) == item:
                pass
            found.append(1000 * (time.perf_counter() - start))
            time.sleep(0.047)
    return found


def compare(redis: RedisServer) -> Iterator[Comparison]:
    events = movielens()
    with Broker() as broker:
        single, idle = medians_of_rounds(
            partial(worker_rate, redis, broker, lambda topic: broker.produce(topic, events), len(events)),
            partial(idle_rate, broker, events),
        )
        waits = delays(redis, broker, events)
    yield Comparison("Worker, one event a record", single, "A Faust agent that does nothing", idle, "events/s")
    yield Comparison(
        "From publishing to a changed list, median", statistics.median(waits), "The target", 100, "ms", is_race=False
    )
