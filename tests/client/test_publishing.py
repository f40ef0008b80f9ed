import asyncio
import json
import signal
import subprocess
import time

import pytest
import trustme
from hypothesis import given

from stream_recs import Publisher, Recommender
from stream_recs.api import times
from stream_recs.api.errors import BrokerError
from stream_recs.api.events import TYPES, check_records
from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.outcomes import Tally
from stream_recs.client import publisher
from tests.support.kafka import Broker, Worker
from tests.support.logs import START, pair_table, rate, simulated, write_csv
from tests.support.processes import COMMAND, Server, environment, run, wait_until
from tests.support.reference import Reference
from tests.support.sinks import Direct, publisher_to
from tests.write.test_exactness import events

LOG = simulated(400)


@given(events)
def test_an_event_reads_back_as_it_was_sent(event):
    sent = check_records([event, event | {"time": None, "id": 7}, event | {"time": START + 0.25}], TYPES).events
    received = check_records(list(map(json.loads, encode_lines(sent))), TYPES).events
    assert len(sent.time) == 3
    assert encode_lines(received) == encode_lines(sent) and received.time.tolist() == sent.time.tolist()


@pytest.mark.slow
def test_a_file_is_packed_and_counted_once(broker, stack, recs, tmp_path):
    recs.namespace().lay_out()
    for size in (300, 300, 400):
        done = run("publish", write_csv(tmp_path / "log.csv", [*LOG[:size], {"user": "amy"}]), "--json", **stack)
        assert (done.returncode, json.loads(done.stdout)["accepted"]) == (3, size)
    records = broker.records("events")
    assert (broker.partitions("events"), len(records)) == (6, 18)
    homes = {(json.loads(line)["user"], one.partition()) for one in records for line in one.value().splitlines()}
    assert len(homes) == len({event["user"] for event in LOG})
    assert all(one.key() is None for one in records)

    assert json.loads(run("stats", "--json", **stack).stdout)["lag"] == dict.fromkeys("012345", 3)
    with Worker(**stack):
        wait_until(lambda: recs.stats().duplicates == 600 and recs.stats().events == 400)
    assert json.loads(run("stats", "--json", **stack).stdout)["lag"] == dict.fromkeys("012345", 0)
    Reference(LOG).assert_matches(recs)


def test_lines_are_sent_as_they_arrive(stack, recs):
    command = [*COMMAND, "publish", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Worker(**stack), subprocess.Popen(command, env=environment(**stack), bufsize=0, **pipes) as tail:
        for count, text in enumerate([b"user,item,type\namy,x,click\nben,", b"x,click\n\ncy,x,fly\n"], 1):
            tail.stdin.write(text)
            wait_until(lambda count=count: recs.stats().events == count)
        out, log = tail.communicate(b"amy,x,click")
        wait_until(lambda: recs.stats().events == 3)
    assert (tail.returncode, out) == (3, b"3 accepted, 0 duplicates, 0 ignored, 1 rejected\n")
    assert log.startswith(b"standard input, line 5: type: 'fly' is unknown")


def test_posted_events_go_through_the_topic(broker, stack, store, recs):
    with Server(**stack) as server:
        with Recommender.open(**store, ratings={"types": {"comment": 1}}) as declaring:
            declaring.ingest({"user": "ben", "item": "x", "type": "comment"})
        status, receipt = server.post([{"user": "amy", "item": "x", "type": "comment"}, {}])
        assert (status, receipt["accepted"], len(receipt["rejected"])) == (202, 1, 1)
        assert sum(server.get("/v1/stats")[1]["lag"].values()) == 1
        with Worker(**stack):
            wait_until(lambda: server.get("/v1/user", user="amy")[1]["items"])
        assert (recs.stats().events, recs.stats().rejected) == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_without_kafka_posts_get_503_and_queries_work(broker, stack, fault):
    with Server(**stack) as server:
        assert server.post(rate("amy", "x", 3))[0] == 202
        broker.process.send_signal(fault)
        status, receipt = server.post([rate("amy", "y", 3), rate("ben", "y", 3)])
        assert (status, receipt["retry"]) == (503, [0, 1])
        assert "Kafka" in receipt["error"]
        assert server.get("/v1/recommend", user="amy")[0] == 200
        assert "unreachable" in server.get("/v1/stats")[1]["lag_error"]
        broker.kill()
        broker.start()
        assert server.post(rate("amy", "z", 3))[0] == 202
    assert [json.loads(record.value())["item"] for record in broker.records("events")] == ["z"]


@pytest.mark.slow
def test_publish_says_how_far_it_got(broker, stack, tmp_path):
    log = write_csv(tmp_path / "log.csv", [rate("amy", at, 3, time=START + 6 * (at > 1)) for at in range(5)])
    with subprocess.Popen(
        [*COMMAND, "publish", log, "--speed", "1"], env=environment(**stack), stderr=subprocess.PIPE
    ) as slow:
        wait_until(lambda: "events" in broker.topics() and broker.records("events"))
        broker.kill()
        assert b"2 of the 5 events" in slow.communicate()[1]
    assert slow.returncode == 1


@pytest.mark.slow
def test_tls_and_sasl(store, recs, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "broker.pem")
    with Broker("--certificate", tmp_path / "broker.pem", "--login", "amy:right") as broker:
        login = {"kafka_sasl": "PLAIN", "kafka_username": "amy", "kafka_password": "right"}
        secure = store | login | {"kafka": broker.address, "kafka_ca_file": tmp_path / "ca.pem"}
        line = json.dumps(rate("amy", "x", 3))
        for wrong in ({"kafka_password": "hunter2"}, {"kafka_ca_file": "", "kafka_tls": "true"}):
            done = run("publish", "-", stdin=line, **secure | wrong)
            assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
            assert "TLS or SASL" in done.stderr
            assert "hunter2" not in done.stderr
        assert run("publish", "-", stdin=line, **secure).returncode == 0
        with Worker(**secure):
            wait_until(lambda: recs.stats().events == 1)


def test_from_python_inside_an_event_loop(broker, stack):
    async def publish():
        with Publisher.open(**stack) as sending:
            return sending.publish([rate("amy", "x", 3), {}])

    receipt = asyncio.run(publish())
    assert (receipt.accepted, receipt.rejected[0].index, len(broker.records("events"))) == (1, 1, 1)


def test_to_a_server(store, recs, tmp_path):
    log = write_csv(tmp_path / "log.csv", [*LOG, {"user": "amy", "item": "x", "type": "fly"}])
    with Server(**store, api_key="secret") as server:
        assert "answered 401" in run("publish", log, "--url", server.url).stderr
        done = run("publish", log, "--url", server.url, api_key="secret")
        assert done.stdout == "400 accepted, 0 duplicates, 0 ignored, 1 rejected\n"
        assert "log.csv, line 402: type: 'fly' is unknown" in done.stderr
    assert "is unreachable" in run("publish", log, "--url", server.url).stderr
    Reference(LOG).assert_matches(recs)


def test_undated_and_identical_rows_come_out_as_in_a_replay(recs, open_new, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "_EVENTS_PER_SEND", 50)
    path = write_csv(tmp_path / "log.csv", [event | {"time": None} for event in simulated(400, users=4, items=6)])
    with pytest.raises(BrokerError, match="150 of the 400"):
        publisher_to(recs, sends=3).publish_file(path)
    later = times.now() + 400 * times.DAY
    monkeypatch.setattr(times, "now", lambda: later)
    assert publisher_to(recs).publish_file(path) == Tally(accepted=250, duplicates=150)
    assert len({entry.evidence["last"] for entry in recs.user("u1").items}) == 1
    with open_new() as replayed:
        replayed.replay(path)
        assert pair_table(recs) == pair_table(replayed)


def test_speed_paces_a_log_in_time_order(recs, tmp_path):
    path = write_csv(tmp_path / "log.csv", [rate("amy", minute, 3, time=START + 60 * minute) for minute in (2, 0, 1)])
    start = time.monotonic()
    publisher_to(recs, sink := Direct(recs)).publish_file(path, speed=600)
    assert sink.times[-1] - start >= 0.2
