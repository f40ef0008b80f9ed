"""Servers that are old, restricted by an ACL, or limited as managed services are."""

import re
import time
from pathlib import Path

import pytest

from stream_recs import Recommender, StoreError
from stream_recs.model.erasures import Erasure
from stream_recs.read.strategies import STRATEGIES
from stream_recs.store.connection.client import Connection
from stream_recs.store.upkeep import replacing
from stream_recs.store.upkeep.compaction import compact
from tests.support.cluster import Cluster
from tests.support.logs import START, rate, simulated, write_csv
from tests.support.processes import RedisServer, run, wait_until
from tests.support.proxy import ManagedProxy

PAGE = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
LISTED_RULES = re.search(r"ACL SETUSER (.*?)```", PAGE, re.S)[1].split()
# Enough of each to pass the cap if one call were to carry them all.
MANY_USERS, MANY_ITEMS = 4500, 4500


def as_redis_6(words):
    if words[0] == b"INFO":
        return ["ECHO", "redis_version:6.2.14"]
    return [word.replace(b"#!lua", b" #!lua") for word in words]  # which is then no header, but bad Lua


@pytest.mark.parametrize(("missing", "message"), [((), r"is version 6\.2\.14"), (["INFO"], "older than version 7")])
def test_redis_6_is_refused_at_the_start(redis_server, missing, message):
    with ManagedProxy(redis_server.port, missing, rewrite=as_redis_6) as proxy:
        with pytest.raises(StoreError, match=f"{message}.*needs Redis 7"):
            Recommender.open(redis=proxy.url)
        done = run("serve", "--port", 0, redis=proxy.url)
    assert done.returncode and "needs Redis 7" in done.stderr


def test_redis_6_that_was_down_at_the_start_is_refused_when_it_answers(tmp_path):
    with RedisServer(tmp_path) as server, ManagedProxy(server.port, rewrite=as_redis_6) as proxy:
        server.kill()
        with Recommender.open(redis=proxy.url) as recs:
            server.start()
            with pytest.raises(StoreError, match="needs Redis 7"):
                recs.ingest(rate("amy", "a", 3))
        assert server.client.dbsize() == 0


def use_everything(recs, folder):
    log = simulated(300)
    recs.replay(write_csv(folder / "log.csv", log[:200]))
    assert recs.ingest(log[200:]).accepted == 100
    recs.namespace().home.first_positions(["a partition"], "0")
    recs.put_items([{"item": "i1", "title": "One", "categories": ["odd"]}, {"item": "i1", "title": None}])
    for shard in recs.namespace().shards:
        compact(shard)
    for strategy in STRATEGIES:
        recs.recommend("u1", strategy=strategy, max_age="1000y")
    assert recs.similar("i1")
    recs.put_items({"item": "i2", "categories": ["odd"]})
    recs.recommend("u1", category="odd")
    recs.merge("u2", "u3")
    assert recs.forget("u4")
    recs.namespace().connection.purge_files()
    recs.namespace().connection.check_writable()
    recs.rebuild()
    recs.backup(folder / "backup.zip")
    recs.restore(folder / "backup.zip", overwrite=True)
    assert recs.verify().ok and recs.stats().events == 300
    recs.drop()
    assert recs.namespaces() == []


def denied(server):
    return {entry["object"] for entry in server.client.acl_log(128)}


def test_a_user_with_only_the_listed_commands_can_do_everything(tmp_path):
    with RedisServer(tmp_path) as server:
        server.client.execute_command("ACL", "SETUSER", *LISTED_RULES)
        with Recommender.open(redis=f"redis://stream-recs:password@127.0.0.1:{server.port}/1", shards=2) as recs:
            assert recs.namespace().connection.durable is None
            use_everything(recs, tmp_path)
        assert denied(server) == {"info"}


@pytest.mark.slow
def test_so_can_one_on_a_cluster(tmp_path):
    more = re.search(r"A Cluster also needs `(.*?)`", PAGE)[1].split()
    with Cluster(tmp_path) as cluster:
        for node in cluster.nodes:
            node.client.execute_command("ACL", "SETUSER", *LISTED_RULES, *more)
        with Recommender.open(redis=cluster.url.replace("//", "//stream-recs:password@")) as recs:
            assert len(recs.namespace().shards) == 3
            use_everything(recs, tmp_path)


def test_every_command_in_a_script_is_listed():
    scripts = (Path(replacing.__file__).parents[1] / "lua").iterdir()
    called = {name for path in scripts for name in re.findall(r"redis\.call\('(\w+)'", path.read_text())}
    assert called and {f"+{name.lower()}" for name in called} <= set(LISTED_RULES)


def test_without_wait_a_stored_event_is_acknowledged(tmp_path):
    (tmp_path / "replica").mkdir()
    with (
        RedisServer(tmp_path, "--repl-diskless-sync-delay", "0") as master,
        RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(master.port)),
        ManagedProxy(master.port, missing=["WAIT"]) as proxy,
    ):
        wait_until(lambda: master.client.info("replication")["connected_slaves"])
        with Recommender.open(redis=proxy.url) as recs:
            assert recs.ingest(rate("amy", "a", 3)).accepted == 1
        assert proxy.refused == ["WAIT"]


def test_no_call_has_more_arguments_than_managed_services_take(redis_server, store, tmp_path):
    log = [rate(f"u{at % MANY_USERS}", f"i{at}", 1 + at % 5, time=START + at) for at in range(MANY_ITEMS)]
    items = [event["item"] for event in log]
    with ManagedProxy(redis_server.port) as proxy, Recommender.open(**store | {"redis": proxy.url}) as recs:
        assert recs.ingest(log).accepted == MANY_ITEMS
        recs.replay(write_csv(tmp_path / "log.csv", [event | {"type": "click", "value": None} for event in log]))
        recs.put_items({"item": item, "title": item, "categories": ["all"]} for item in items)
        compact(recs.namespace().home)
        for strategy in STRATEGIES:
            recs.recommend("u1", strategy=strategy, n=MANY_ITEMS, category="all")
        recs.rebuild()
        assert recs.verify().ok
        recs.backup(tmp_path / "backup.zip")
        recs.restore(tmp_path / "backup.zip", overwrite=True)
        erasures = {f"{user:032x}": Erasure(START) for user in range(5000)}
        assert replacing.keep_erasures(recs.namespace().home, erasures) == erasures
        recs.drop()
        assert proxy.refused == []
    assert not redis_server.client.keys(f"*{store['namespace']}*")


def test_nor_one_for_rows_that_have_shortlists(redis_server, store, monkeypatch):
    monkeypatch.setattr("stream_recs.store.tables.rows.LONG", 1000)
    count = 1100
    log = [rate("amy", item, 1 + item % 5, time=START + item) for item in range(count)]
    with (
        ManagedProxy(redis_server.port) as proxy,
        Recommender.open(**store | {"redis": proxy.url}, ratings={"window": count + 1}) as recs,
    ):
        for events in (log, [rate("amy", "one more", 3)]):  # the second adds one cell to every long row
            recs.ingest(events)
            compact(recs.namespace().home)
        assert recs.pair(0, "one more").count == 1
        assert proxy.refused == []


@pytest.mark.parametrize(("appendonly", "durable"), [("yes", True), ("no", False)])
def test_it_tells_whether_the_server_is_durable(tmp_path, appendonly, durable):
    with RedisServer(tmp_path, "--appendonly", appendonly) as server:
        connection = Connection.to_url(server.url)
        assert connection.durable is durable
        connection.purge_files()
        assert server.client.info()["aof_rewrites"] == int(durable)  # no file is made where there was none
        connection.close()


def test_a_purge_asks_for_rewrites_at_a_bounded_rate(tmp_path, monkeypatch):
    def holds(user):
        wait_until(lambda: not server.client.info()["aof_rewrite_in_progress"])
        return any(user.encode() in path.read_bytes() for path in tmp_path.glob("appendonlydir/*"))

    monkeypatch.setattr("stream_recs.store.connection.client._SECONDS_BETWEEN_REWRITES", 1.5)
    users = [f"customer-{number}" for number in range(4)]
    options = ["--appendonly", "yes", "--rdbcompression", "no"]
    with RedisServer(tmp_path, *options) as server, Recommender.open(redis=server.url) as recs:
        recs.ingest([rate(user, "a", 3) for user in users])
        for user in users[:3]:
            with recs.namespace().connection.erasing():
                recs.forget(user)
            time.sleep(0.1)
        assert server.client.info()["aof_rewrites"] == 1
        wait_until(lambda: server.client.info()["aof_rewrites"] == 2)
        assert list(map(holds, users)) == [False, False, False, True]
        with recs.namespace().connection.erasing():
            recs.forget(users[3])
        recs.close()
        assert not holds(users[3])


def test_a_server_that_cannot_save_is_said_to_have_a_full_disk(tmp_path):
    with RedisServer(tmp_path, "--save", "3600 1") as server, Recommender.open(redis=server.url) as recs:
        (tmp_path / "dump.rdb").mkdir()
        server.client.bgsave()
        wait_until(lambda: server.client.info()["rdb_last_bgsave_status"] == "err")
        for call in (lambda: recs.ingest(rate("amy", "a", 3)), recs.namespace().connection.check_writable):
            with pytest.raises(StoreError, match="disk is full"):
                call()
