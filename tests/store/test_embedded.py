import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_recs import Recommender, StoreError
from stream_recs.store.connection import supervisor
from tests.support.logs import rate
from tests.support.processes import Server, run, wait_until


def is_running(folder):
    return supervisor.is_held(folder / supervisor.SERVER)


def server_pid(recs):
    return recs.namespace().home.connection.call(lambda client: client.info("server"))["process_id"]


def test_it_is_shared_and_stops_after_its_last_user(tmp_path):
    with Recommender.open() as first:
        with Recommender.open() as second:
            second.ingest(rate("amy", "a", 4))
            assert server_pid(first) == server_pid(second)
        assert first.stats().events == 1
    wait_until(lambda: not is_running(tmp_path / ".stream-recs"))
    assert (tmp_path / ".stream-recs").stat().st_mode & 0o077 == 0
    with Recommender.open() as again:
        assert again.stats().events == 1


def test_users_may_come_and_go_at_once(tmp_path):
    def visit(user):
        for item in range(5):
            with Recommender.open(data=tmp_path) as recs:
                recs.ingest(rate(user, item, 3))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(visit, range(3)))
    with Recommender.open(data=tmp_path) as recs:
        assert recs.pair(0, 4).count == 3


def test_it_stops_after_a_user_that_was_killed(tmp_path):
    with Server(data=tmp_path) as server:
        assert is_running(tmp_path)
        server.process.kill()
        wait_until(lambda: not is_running(tmp_path))


def test_an_acknowledged_event_survives_killing_both_processes(tmp_path):
    for turn in range(3):
        with Server(data=tmp_path) as server:
            assert server.get("/v1/stats")[1]["events"] == turn
            with Recommender.open(data=tmp_path) as recs:
                redis = server_pid(recs)
            assert server.post(rate("amy", turn, 4))[0] == 200
            os.kill(redis, signal.SIGKILL)
            server.process.kill()
    with Recommender.open(data=tmp_path) as recs:
        assert len(recs.user("amy").items) == 3
        assert recs.verify().ok


def test_a_killed_server_is_started_again(tmp_path):
    with Recommender.open(data=tmp_path) as recs:
        recs.ingest(rate("amy", "a", 4))
        os.kill(server_pid(recs), signal.SIGKILL)
        recs.ingest(rate("amy", "b", 3))
        assert recs.pair("a", "b").sum == 1


def test_a_folder_too_deep_for_a_socket_path(tmp_path):
    folder = tmp_path / ("deep and 'odd' " * 10) / "é"
    with Recommender.open(data=folder) as recs:
        recs.ingest(rate("amy", "a", 4))
        assert "1" in run("stats", data=folder).stdout
    wait_until(lambda: not is_running(folder))


def test_with_no_server_on_path_the_bundled_one_runs_and_the_folder_keeps_to_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        with Recommender.open(data=tmp_path) as recs:
            recs.ingest([rate("amy", "a", 4), rate("amy", "b", 3)])
            assert recs.verify().ok
    with Recommender.open(data=tmp_path) as recs:
        assert recs.pair("a", "b").sum == 1
    assert (tmp_path / "engine").read_text() == "valkey-server\n"


def test_a_folder_that_cannot_be_used(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="cannot keep the embedded store"):
        Recommender.open(data=tmp_path / "file")
    (tmp_path / "engine").write_text("redis-server")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(StoreError, match="needs redis-server on PATH"):
        Recommender.open(data=tmp_path)


def test_a_closed_store_is_not_started_again_by_a_late_call(tmp_path):
    with Recommender.open(data=tmp_path / "store") as recs:
        recs.ingest({"user": "amy", "item": "x", "type": "click"})
    with pytest.raises(StoreError, match="was closed: open it again"):
        recs.stats()
    assert not (tmp_path / "store/redis.sock").exists()
