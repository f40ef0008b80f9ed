"""Real worker processes, the Kafka protocol and a real Redis."""

import json
import random
import re
import signal
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from stream_recs import Publisher, Recommender
from tests.support.kafka import Worker, packed
from tests.support.logs import FIXTURES, START, counts, pair_table, rate, simulated, write_csv
from tests.support.processes import Client, RedisServer, free_port, run, wait_until
from tests.support.reference import Reference

LOG = simulated(400)


def applied(recs, count):
    wait_until(lambda: recs.stats().events >= count, 40)
    assert recs.stats().events == count


def stops_with(message, *arguments, **settings):
    with Worker(*arguments, **settings) as worker:
        assert worker.process.wait(30) == 1
    assert re.search(message, worker.log.splitlines()[-1]), worker.log
    return worker.log


def status_of(port, path):
    try:
        return Client(port).request("GET", path)[0].status
    except OSError:
        return None


def test_any_producer_works(broker, stack, recs):
    for at, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        broker.produce("events", LOG[80 * at : 80 * at + 30], codec, key=None if at % 2 else b"\xff")
        broker.produce("events", packed(LOG[80 * at + 30 : 80 * at + 80], 25), codec)
    with Worker(**stack) as worker:
        applied(recs, 400)
        Reference(LOG).assert_matches(recs)
        broker.produce("events", [rate("live", "x", 4)], timestamp=START * 1000)
        applied(recs, 401)
        assert recs.user("live").items[0].evidence["last"] == "2023-11-14T22:13:20Z"
        wait_until(lambda: broker.committed(f"stream-recs.{stack['namespace']}", "events") == 161)
    assert worker.process.returncode == 0
    assert len(worker.log.splitlines()) == 1


def test_an_existing_topic_is_mapped_and_published_events_are_not(broker, stack, recs):
    order = {"who": {"id": 7}, "what": "Paid", "lines": [{"sku": "a"}, {"sku": "b"}], "stars": None}
    broker.produce("events", [order, order | {"what": "ping"}, {"who": {"id": 7}, "sku": "c", "stars": 10}])
    with Publisher.open(kafka=broker.address) as publisher:
        publisher.publish(rate("7", "d", 4))
    flags = "--user who.id --type what --each lines --rename-type paid=purchase --skip-type ping --rating-scale 1-10"
    with Worker(*flags.split(), **stack):
        applied(recs, 4)
    assert {one.item: one.rating for one in recs.user(7).items} == {"a": 4.33, "b": 4.33, "c": 5, "d": 4}
    assert (recs.stats().skipped, recs.stats().rejected) == (2, 0)


def test_bad_records_are_set_aside_and_counted(broker, stack, recs):
    good = json.dumps(rate("amy", "x", 4)).encode()
    values = [None, b"", b"{oops", b"\xff", b"null", b'%s\n{"user": "ben"}\n{cut' % good, b"[" * 100_000, good]
    broker.produce("events", values, partition=2)
    with Worker(**stack):
        applied(recs, 2)
    rejections = [json.loads(record.value()) for record in broker.records("events.rejected")]
    assert [
        (one["partition"], one["offset"], one["index"], one["error"][:16], one["event"][:15]) for one in rejections
    ] == [
        (2, 0, 0, "the record is nu", ""),
        (2, 1, 0, "the record is em", ""),
        (2, 2, 0, "not valid JSON: ", "{oops"),
        (2, 3, 0, "not UTF-8 text, ", "\\xff"),
        (2, 4, 0, "expected a JSON ", "null"),
        (2, 5, 1, "item: is missing", '{"user": "ben"}'),
        (2, 5, 2, "not valid JSON: ", "{cut"),
        (2, 6, 0, "JSON nested too ", "[" * 15),
    ]
    assert recs.stats().rejected == 8


@pytest.mark.slow
def test_workers_that_are_killed_join_leave_and_stall_under_load(broker, stack, recs, open_new, tmp_path):
    chance, log, sent = random.Random(1), simulated(60_000, users=300, items=60), []
    finished = threading.Event()

    def keep_sending():
        while len(sent) < len(log) and not finished.wait(0.02):
            broker.produce("events", packed(batch := log[len(sent) : len(sent) + 40], chance.choice([1, 10])))
            sent.extend(batch)

    def goes_on():
        goal = len(sent) + 40
        wait_until(lambda: recs.stats().events >= goal, 40)
        time.sleep(chance.uniform(0, 0.2))

    (sending := threading.Thread(target=keep_sending)).start()
    with ExitStack() as workers:
        workers.callback(finished.set)

        def join():
            worker = workers.enter_context(Worker(**stack))
            wait_until(lambda: "reading" in worker.log, 40)
            goes_on()
            return worker

        older = join()
        for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
            newer = join()
            older.process.send_signal(ending)
            assert older.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
            older = newer
        stalled = join()
        stalled.process.send_signal(signal.SIGSTOP)
        goes_on()
        stalled.process.send_signal(signal.SIGCONT)
        goes_on()
        finished.set()
        sending.join()
        applied(recs, len(sent))
        assert stalled.process.poll() is None
    with open_new() as plain:
        plain.replay(write_csv(tmp_path / "log.csv", sent))
        assert pair_table(recs) == pair_table(plain)
        assert counts(recs) == counts(plain)


@pytest.mark.slow
def test_it_waits_for_redis_and_rewinds_if_redis_comes_back_older(broker, tmp_path):
    port = free_port()
    with (
        RedisServer(tmp_path) as redis,
        Recommender.open(redis=redis.url) as recs,
        Worker("--port", port, redis=redis.url, kafka=broker.address),
    ):
        wait_until(lambda: status_of(port, "/readyz") == 200)
        broker.produce("events", LOG[:100])
        applied(recs, 100)
        redis.client.save()
        broker.produce("events", LOG[100:200])
        applied(recs, 200)
        redis.kill()
        broker.produce("events", LOG[200:])
        wait_until(lambda: status_of(port, "/readyz") == 503)
        assert status_of(port, "/healthz") == 200
        redis.start()
        applied(recs, 400)
        Reference(LOG).assert_matches(recs)


FAULTY = """
import sys
from stream_recs.cli.main import main
from stream_recs.write import updating
learn = updating.learn
updating.learn = lambda known, events, *rest: 1 / 0 if "u7" in events.user else learn(known, events, *rest)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
def test_an_agent_that_raises_ends_the_worker_and_loses_nothing(broker, stack, recs):
    broker.produce("events", LOG)
    stops_with("ZeroDivisionError", command=[sys.executable, "-c", FAULTY], **stack)
    with Worker(**stack):
        applied(recs, 400)


@pytest.mark.slow
def test_an_empty_redis_is_built_from_the_start_of_the_topic(broker, tmp_path):
    broker.produce("events", LOG)
    with RedisServer(tmp_path) as redis, Recommender.open(redis=redis.url) as recs:
        for _ in range(2):
            with Worker(redis=redis.url, kafka=broker.address):
                applied(recs, 400)
                wait_until(lambda: broker.committed("stream-recs.default", "events") == 400)
            Reference(LOG).assert_matches(recs)
            redis.client.flushall()


@pytest.mark.slow
def test_records_lost_to_retention_stop_it(broker, stack, recs):
    broker.produce("events", LOG[:3], partition=1)
    with Worker(**stack):
        applied(recs, 3)
    broker.produce("events", [event | {"padding": "." * 900_000} for event in LOG[3:13]], partition=1)
    first = min(record.offset() for record in broker.records("events"))
    stops_with(f"partition 1: offsets 3 to {first - 1} were removed.*--accept-gap", **stack)
    with Worker("--accept-gap", **stack):
        applied(recs, 3 + 13 - first)


@pytest.mark.slow
@pytest.mark.parametrize("size", [5, 50])
def test_a_recreated_topic_stops_it(broker, stack, recs, size):
    broker.produce("events", LOG[:20], partition=0)
    with Worker(**stack):
        applied(recs, 20)
    broker.kill()
    broker.start()
    broker.produce("events", LOG[20 : 20 + size], partition=0)
    stops_with("partition 0: .*recreated.*--accept-gap", **stack)
    assert recs.stats().events == 20
    with Worker("--accept-gap", **stack):
        applied(recs, 20 + size)


def test_a_replayed_history_and_the_topic_may_overlap(broker, stack, recs, tmp_path):
    recs.replay(write_csv(tmp_path / "history.csv", LOG[:300]))
    broker.produce("events", LOG[200:])
    with Worker(**stack):
        wait_until(lambda: recs.stats().duplicates == 100)
        applied(recs, 400)
    Reference(LOG).assert_matches(recs)


@pytest.mark.slow
def test_a_history_that_format_1_replayed_needs_since(broker, stack, recs, tmp_path):
    recs.restore(FIXTURES / "format-1" / "backup.zip")
    before, (start, later) = recs.stats().events, (rate("u1", "new", 2, time=START + at) for at in (60, 10**6))
    broker.produce("events", [start, later])
    log = stops_with("log.csv.*worker --since", **stack)
    with Worker("--since", re.search(r"--since (\S+Z)", log)[1], **stack):
        wait_until(lambda: recs.stats().skipped == 1)
        applied(recs, before + 1)
    with Worker(**stack):  # the choice is stored, and late events are not held to it
        broker.produce("events", [rate("late", "i1", 2, time=START + 1)])
        applied(recs, before + 2)


@pytest.mark.slow
def test_rows_that_cannot_be_told_from_stored_ones_are_rejected(broker, stack, recs, tmp_path):
    recs.replay(write_csv(tmp_path / "dated.csv", LOG[:5]))
    undated = write_csv(tmp_path / "undated.csv", [event | {"time": None} for event in LOG[:5]])
    assert run("publish", undated, **stack).returncode == 0
    with Worker(**stack):
        wait_until(lambda: recs.stats().rejected == 5)
        wait_until(lambda: len(broker.records("events.rejected")) == 5)
    assert b"only times can tell them apart" in broker.records("events.rejected")[0].value()
    assert recs.stats().events == 5


@pytest.mark.slow
def test_a_store_that_is_rebuilt_from_the_topic_keeps_its_erasures(broker, stack, redis_server):
    broker.produce("events", LOG)
    with Recommender.open(**stack) as recs:
        with Worker(**stack):
            applied(recs, 400)
        recs.forget("u1")
        redis_server.client.delete(*redis_server.client.keys(f"*{stack['namespace']}*"))
    kept = [event for event in LOG if event["user"] != "u1"]
    with Recommender.open(**stack) as recs, Worker(**stack):
        wait_until(lambda: recs.stats().events + recs.stats().ignored == 400)
        assert recs.user("u1").items == []
        Reference(kept).assert_matches(recs)
    assert b"u1" not in broker.records("events.erased")[0].value()


def test_without_kafka_it_says_so(store):
    stops_with("no Kafka is set", **store)
    stops_with("Kafka at 127.0.0.1.* is unreachable", **store, kafka=f"127.0.0.1:{free_port()}")
    assert run("worker", "--since", "yesterday", **store).returncode == 2
