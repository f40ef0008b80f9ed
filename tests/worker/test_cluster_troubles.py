"""Compacted, forbidden, deleted and partly offline topics."""

import json
import time

import pytest

from stream_recs import IngestInterrupted, Publisher
from tests.monitoring.test_monitoring import samples
from tests.support.kafka import Worker
from tests.support.logs import rate, simulated
from tests.support.processes import Client, Server, free_port, run, wait_until
from tests.worker.test_worker import applied, status_of, stops_with

LOG = simulated(200)


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
@pytest.mark.parametrize("denied", [[], ["DescribeConfigs topic"]], ids=["may ask", "may not ask"])
def test_nothing_is_published_to_a_compacted_topic(broker, stack, policy, denied):
    broker.produce("events", [])
    broker.tell("set_policy", "events", policy)
    broker.tell("deny", *denied)
    with Publisher.open(**stack) as publisher, pytest.raises(IngestInterrupted, match=r"compacted.*cleanup\.policy"):
        publisher.publish(LOG)
    assert broker.records("events") == []


def test_a_topic_that_becomes_compacted_is_refused_until_it_is_put_right(broker, stack):
    with Server(**stack) as server:
        assert server.post(LOG[0])[0] == 202
        broker.tell("set_policy", "events", "compact")
        status, receipt = server.post(LOG[1])
        assert status == 503 and "compacted" in receipt["error"]
        done = run("publish", "-", stdin=json.dumps(LOG[1]), **stack)
        assert done.returncode == 1 and "events is compacted" in done.stderr
        broker.tell("set_policy", "events", "delete")
        assert server.post(LOG[1])[0] == 202
    assert len(broker.records("events")) == 2


def test_our_topics_are_not_compacted_where_that_is_the_default(broker, stack):
    broker.tell("set_default_policy", "compact")
    with Publisher.open(**stack) as publisher:
        assert publisher.publish(LOG).accepted == 200
    assert broker.tell("has_policy", "events", "delete")


@pytest.mark.parametrize(
    ("denied", "named"),
    [
        ("Describe group", "Read permission on the group stream-recs."),
        ("Read group", "Read permission on the group stream-recs."),
        ("Describe topic", "Describe permission on the topic events"),
        ("Read topic", "Read permission on the topic events"),
    ],
)
def test_a_worker_without_a_permission_exits_and_names_it(broker, stack, denied, named):
    broker.produce("events", LOG)
    broker.tell("deny", denied)
    stops_with(named, **stack)


def test_a_publisher_without_the_permission_names_it(broker, stack):
    broker.tell("deny", "Write topic")
    with Publisher.open(**stack) as publisher, pytest.raises(IngestInterrupted, match="Write permission on the topic"):
        publisher.publish(LOG)


@pytest.mark.slow
def test_a_deleted_topic_stays_deleted(broker, stack, recs):
    port = free_port()
    with Server(**stack) as server, Worker("--port", port, **stack) as worker:
        server.post(LOG)
        applied(recs, 200)
        broker.tell("delete_topic", "events")
        wait_until(lambda: "events was deleted" in worker.log)
        assert status_of(port, "/readyz") == 503
        assert samples(Client(port))[("stream_recs_worker_ready",)] == 0
        replies = [server.post(LOG[0]) for _ in range(2)]
        assert [status for status, _ in replies] == [503, 503]
        assert "events was deleted" in replies[1][1]["error"]
    stops_with("events was deleted.*--accept-gap", **stack)
    assert "events" not in broker.topics()
    with Worker("--accept-gap", **stack) as worker, Publisher.open(**stack) as publisher:
        wait_until(lambda: "oldest record" in worker.log)
        publisher.publish(rate("amy", "x", 3))
        applied(recs, 201)


def test_an_offline_partition_holds_up_only_itself(broker, stack, recs):
    """Retention has cut its start, which is no gap for a store that never read it."""
    broker.produce("events", [event | {"padding": "." * 900_000} for event in LOG[:10]], partition=1)
    kept = len(broker.records("events"))
    assert kept < 10
    broker.produce("events", LOG[10:30], partition=0)
    broker.tell("take_offline", "events", 1)
    port = free_port()
    with Worker("--port", port, **stack) as worker:
        applied(recs, 20)
        wait_until(lambda: "no leader for partitions [1]" in worker.log)
        found = samples(Client(port))
        assert (found[("stream_recs_offline_partitions",)], found["stream_recs_lag_records", "0"]) == (1, 0)
        broker.tell("bring_online", "events", 1)
        applied(recs, 20 + kept)
        broker.tell("take_offline", "events", 0)
        broker.produce("events", LOG[30:50], partition=2)
        applied(recs, 40 + kept)


def test_events_for_healthy_partitions_are_published_without_waiting(broker, stack):
    broker.produce("events", [])
    broker.tell("take_offline", "events", 1)
    with Publisher.open(**stack) as publisher:
        for _ in range(2):
            start = time.monotonic()
            with pytest.raises(IngestInterrupted, match=r"no leader for partitions \[1\]") as raised:
                publisher.publish(LOG)
        assert time.monotonic() - start < 2
        receipt = raised.value.receipt
        assert 0 < len(receipt.retry) == 200 - receipt.accepted < 200
        broker.tell("bring_online", "events", 1)
        assert publisher.publish([LOG[at] for at in receipt.retry]).accepted == len(receipt.retry)
