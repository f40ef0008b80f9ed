"""A server whose store has lost data does not go on as if nothing had happened."""

import shutil

import pytest

from tests.support.logs import rate
from tests.support.processes import RedisServer, Server, run, wait_until


def assert_refuses(server):
    for status, reply in (server.get("/readyz"), server.post(rate("amy", "c", 3))):
        assert status == 503
        assert "has lost data" in reply["error"] and "stream-recs restore" in reply["error"]


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["flush", "restart", "old snapshot"])
def test_it_refuses_until_a_restore(tmp_path, loss):
    with RedisServer(tmp_path) as redis, Server(redis=redis.url) as server:
        assert server.post(rate("amy", "a", 4))[0] == 200
        if loss == "old snapshot":
            redis.client.save()
        assert server.post(rate("amy", "b", 4))[0] == 200
        assert server.get("/v1/stats")[1]["durable"] is False
        assert run("backup", "copy.zip", redis=redis.url).returncode == 0
        if loss == "flush":
            redis.client.flushall()
        else:
            redis.kill(), redis.start()
        assert_refuses(server)

        assert run("restore", "copy.zip", "--overwrite", redis=redis.url).returncode == 0
        assert (server.get("/readyz")[0], server.post(rate("amy", "c", 3))[0]) == (200, 200)
        assert len(server.get("/v1/user", user="amy")[1]["items"]) == 3
    assert "not durable" in server.greeting


def test_a_deleted_folder(tmp_path):
    with Server(data=tmp_path / "store") as server:
        assert server.post(rate("amy", "a", 4))[0] == 200
        assert server.get("/v1/stats")[1]["durable"] is True
        shutil.rmtree(tmp_path / "store")
        wait_until(lambda: server.get("/readyz")[0] == 503)
        status, reply = server.post(rate("amy", "b", 4))
        assert status == 503 and "restore" in reply["error"]
