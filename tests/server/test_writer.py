"""The process that stores a server's events."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from stream_recs.model.profiles import key_of_user
from stream_recs.server import writer
from stream_recs.server.posts import Post, Unreadable
from stream_recs.server.writer import answers
from tests.support.logs import rate
from tests.support.processes import Server, is_running, run, wait_until


def writer_of(server):
    (pid,) = server.children()
    return pid


def test_each_body_of_a_batch_has_its_own_answer(recs):
    good, bad = b'{"user": 1, "item": 2, "type": "click"}', b'{"user": 1, "type": "click"}'
    posts = list(map(Post, [good, b"[1,", b"", b"[%s, %s]" % (good, bad)]))
    first, broken, empty, last = answers(posts, recs.writer().ingest)
    assert (first.accepted, first.rejected, empty.accepted, last.accepted) == (1, [], 0, 1)
    assert [(one.index, one.error) for one in last.rejected] == [(1, "item: is missing")]
    assert isinstance(broken, Unreadable) and broken.status == 400


def test_one_that_died_while_idle_is_replaced_unnoticed(store):
    with Server(**store) as server:
        os.kill(pid := writer_of(server), signal.SIGKILL)
        wait_until(lambda: not is_running(pid))
        assert server.post(rate("amy", "x", 3))[1]["accepted"] == 1


def test_one_that_dies_with_a_batch_says_what_to_send_again(store, recs):
    with Server(**store) as server, ThreadPoolExecutor(1) as caller:
        with recs.namespace().pausing_other_writers():
            posting = caller.submit(server.post, [rate("amy", "x", 3), rate("amy", "y", 3)])
            wait_until(lambda: recs.namespace().home.state().items)
            assert server.get("/v1/recommend", user="amy")[0] == 200
            os.kill(writer_of(server), signal.SIGKILL)
            status, reply = posting.result()
        assert (status, reply["retry"]) == (503, [0, 1]) and "may have been stored" in reply["error"]
        assert server.post([rate("amy", "x", 3), rate("amy", "y", 3)])[1]["accepted"] == 2
    assert recs.stats().events == 2


def test_a_stop_of_all_processes_finishes_the_batch_in_hand(store, recs):
    with Server(**store) as server, ThreadPoolExecutor(1) as caller:
        with recs.namespace().pausing_other_writers():
            posting = caller.submit(server.post, rate("amy", "x", 3))
            wait_until(lambda: recs.namespace().home.state().items)
            for pid in (child := writer_of(server), server.process.pid):
                os.kill(pid, signal.SIGTERM)
        assert posting.result()[1]["accepted"] == 1
        assert server.process.wait(20) == 0
    assert not is_running(child) and server.log == ""


def test_it_ends_with_a_server_that_is_killed(store):
    with Server(**store) as server:
        pid = writer_of(server)
        server.process.kill()
        wait_until(lambda: not is_running(pid))
    assert server.log == ""


def test_what_keeps_it_from_starting_stops_the_server(store):
    done = run("serve", "--port", 0, kafka="127.0.0.1:1", kafka_ca_file="absent.pem", **store)
    assert done.returncode == 1 and "kafka_ca_file" in done.stderr and "Traceback" not in done.stderr


def test_a_batch_that_fails_unexpectedly_costs_no_other(store, recs, redis_server):
    recs.ingest(rate("amy", "x", 3))
    key = recs.namespace().home.keys.profile(key_of_user("amy"))
    redis_server.client.set(key, redis_server.client.get(key)[:-3])
    with Server(**store) as server:
        pid, (status, reply) = writer_of(server), server.post(rate("amy", "y", 3))
        assert (status, reply["retry"]) == (503, [0])
        assert server.post(rate("ben", "y", 3))[0] == 200 and writer_of(server) == pid
        assert b"stream_recs_writer_process_resident_memory_bytes" in server.request("GET", "/metrics")[1]
    assert "storing a batch failed" in [json.loads(line)["message"] for line in server.log.splitlines()]


def test_one_that_sticks_is_replaced(recs, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('a tracing agent greets you', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(writer, "_END_SECONDS", 0.1)
    with closing(writer.WriterProcess(recs.settings)) as process:
        process.open()
        process._child._channel._end.settimeout(0.2)
        os.kill(pid := process.pid, signal.SIGSTOP)
        post = Post(json.dumps(rate("amy", "x", 3)).encode())
        assert process.store([post])[0].retry == [0] and not is_running(pid)
        assert process.store([post])[0].accepted == 1
