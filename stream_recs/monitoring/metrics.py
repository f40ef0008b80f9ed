"""Prometheus metrics. Counts of events come from the store, so every process of a namespace reports the same ones."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_recs.api.errors import BrokerError, StoreError
from stream_recs.client.recommender import Recommender
from stream_recs.monitoring import SHARED_FOLDER
from stream_recs.monitoring.results import of_results

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_OWN = CollectorRegistry()
_BUCKETS = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.015, 0.03, 0.06, 0.125, 0.25, 0.5, 1, 2.5, 5, 10)
REQUEST_SECONDS = Histogram(
    "stream_recs_request_seconds", "Time to answer a call.", ["call"], buckets=_BUCKETS, registry=_OWN
)
REFUSALS = Counter("stream_recs_refusals", "Calls answered with 4xx or 503.", ["call", "status"], registry=_OWN)
BATCH_SECONDS = Histogram(
    "stream_recs_batch_seconds", "Time for a worker to apply a batch.", buckets=_BUCKETS, registry=_OWN
)


class Metrics(Collector):
    def __init__(
        self,
        recs: Recommender,
        writer_pid: Callable[[], int] | None = None,
        worker_trouble: Callable[[], str | None] | None = None,
    ) -> None:
        self._worker_trouble = worker_trouble
        self._recs = recs
        self._namespace = recs.namespace()
        self._reading = threading.Lock()
        self._processes = [ProcessCollector(registry=None)]
        if writer_pid:
            self._processes.append(ProcessCollector("stream_recs_writer", writer_pid, registry=None))

    def text(self) -> bytes:
        with self._reading:
            return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from of_calls()
        for process in self._processes:
            yield from process.collect()
        if self._worker_trouble:
            yield GaugeMetricFamily(
                "stream_recs_worker_ready", "Whether this worker is ready.", not self._worker_trouble()
            )
        try:
            found = list(self._of_store())
        except StoreError:
            found = []
        yield GaugeMetricFamily("stream_recs_store_up", "Whether Redis answers.", bool(found))
        yield from found

    def _of_store(self) -> Iterator[Metric]:
        states = [shard.state() for shard in self._namespace.shards]
        nodes = self._namespace.connection.nodes

        def total(name: str) -> int:
            return sum(getattr(state, name) for state in states)

        events = CounterMetricFamily("stream_recs_events", "Events from every source, by outcome.", labels=["outcome"])
        events.add_metric(["accepted"], total("events"))
        events.add_metric(["duplicate"], total("duplicates"))
        for outcome in ("ignored", "rejected", "skipped"):
            events.add_metric([outcome], total(outcome))
        yield events
        yield CounterMetricFamily(
            "stream_recs_lessons", "Sampled events that `auto` ranked before it learned them.", total("lessons")
        )
        yield CounterMetricFamily("stream_recs_hits", "Training examples whose item was in the top ten.", total("hits"))
        yield GaugeMetricFamily("stream_recs_users", "Users with a profile.", total("users"))
        yield GaugeMetricFamily(
            "stream_recs_journal_bytes", "Commits that are not compacted into the rows.", total("backlog")
        )
        yield GaugeMetricFamily("stream_recs_redis_memory_bytes", "Used, over all masters.", nodes.used_memory)
        yield GaugeMetricFamily("stream_recs_redis_max_memory_bytes", "Its limit, or 0.", nodes.max_memory)
        yield CounterMetricFamily(
            "stream_recs_unreadable", "Events whose list, price or currency could not be read.", total("unreadable")
        )
        yield from of_results(self._namespace, self._recs.settings.currency)
        if self._recs.settings.kafka:
            yield from self._of_topic()

    def _of_topic(self) -> Iterator[Metric]:
        from stream_recs.kafka.lag import progress_of

        try:
            progress = progress_of(self._recs.settings, self._namespace)
        except BrokerError:
            progress = None
        yield GaugeMetricFamily("stream_recs_kafka_up", "Whether Kafka answers.", progress is not None)
        if progress is None:
            return
        yield _by_partition("stream_recs_lag_records", "Records that are not applied yet.", progress.lag)
        yield _by_partition("stream_recs_applied_offset", "The next offset to apply.", progress.applied)
        yield GaugeMetricFamily("stream_recs_offline_partitions", "Partitions with no leader.", len(progress.offline))


def _by_partition(name: str, meaning: str, values: dict[int, int]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=["partition"])
    for partition, value in values.items():
        gauge.add_metric([str(partition)], value)
    return gauge


def of_calls() -> Iterator[Metric]:
    """The timings and refusals of calls, over all the processes of this server."""
    if SHARED_FOLDER in os.environ:
        yield from multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
    else:
        yield from _OWN.collect()


def latency_buckets(paths: Collection[str]) -> list[tuple[float | None, int]]:
    """How many calls to these paths took at most each number of seconds. The last has no limit."""
    counts: defaultdict[float, int] = defaultdict(int)
    for one in (sample for metric in of_calls() for sample in metric.samples):
        if one.name == "stream_recs_request_seconds_bucket" and one.labels["call"].partition(" ")[2] in paths:
            counts[float(one.labels["le"])] += int(one.value)
    return [(limit if limit in _BUCKETS else None, count) for limit, count in sorted(counts.items())]
