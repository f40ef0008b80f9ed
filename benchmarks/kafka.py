"""MovieLens 100K through Kafka and a worker, beside the baseline and a Faust agent that does nothing."""

import statistics
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence

from benchmarks import baseline
from benchmarks.common import ROUNDS, Event, dataset, durable_redis, read_events, report_rates, timed
from stream_recs import Publisher, Recommender
from stream_recs.store.settling import settle
from tests.support.kafka import Broker, Worker
from tests.support.processes import RedisServer, Server, wait_until

_IDLE = "Faust agent that does nothing, one event a record"


def worker_rate(redis: RedisServer, broker: Broker, fill: Callable[[str], object], total: int) -> float:
    """From when the worker has found its starting offsets in a full topic until the journal is settled."""
    redis.client.flushall()
    settings = {"redis": redis.url, "kafka": broker.address, "namespace": uuid.uuid4().hex}
    fill(f"{settings['namespace']}.events")
    with Recommender.open(**settings) as recs, Worker(**settings):
        shard = recs.namespace().home
        while not shard.state().position:
            time.sleep(0.001)
        seconds = timed(lambda: wait_until(lambda: shard.state().events == total, 300)) + timed(lambda: settle(shard))
        assert recs.verify().ok
    return total / seconds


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


def main() -> None:
    events, rates = read_events(dataset("logs/movielens-100k.csv.gz")), defaultdict(list)
    with durable_redis() as redis, Broker() as broker:

        def publish(topic: str) -> None:
            with Publisher.open(kafka=broker.address, topic=topic) as publisher:
                rates["The publisher alone, from Python"].append(len(events) / timed(lambda: publisher.publish(events)))

        for _ in range(ROUNDS):
            rates[baseline.NAME].append(baseline.baseline_rate(redis, events))
            rates["Worker, packed records"].append(worker_rate(redis, broker, publish, len(events)))
            singly = worker_rate(redis, broker, lambda topic: broker.produce(topic, events), len(events))
            rates["Worker, one event a record"].append(singly)
            rates[_IDLE].append(idle_rate(broker, events))
        waits = delays(redis, broker, events)
    report_rates(rates)
    share = statistics.median(rates["Worker, one event a record"]) / statistics.median(rates[_IDLE])
    print(f"\nAt one event a record, the worker reaches {share:.0%} of the agent that does nothing.")
    median, slow = statistics.median(waits), statistics.quantiles(waits, n=100)[-1]
    print(f"From publishing to a changed list: median {median:.0f} ms, 99th percentile {slow:.0f} ms.")


if __name__ == "__main__":
    main()
