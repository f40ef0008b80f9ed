import signal

import pytest

from stream_recs import IngestInterrupted, Recommender
from tests.support.cluster import Cluster
from tests.support.kafka import Broker, Worker
from tests.support.logs import pair_table, rate, simulated, write_csv
from tests.support.processes import RedisServer, wait_until
from tests.support.reference import Reference

LOG = simulated(900, users=30, items=25)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.mark.slow
def test_a_cluster_answers_as_one_server_does_and_a_backup_moves_between_them(cluster, recs, tmp_path):
    with Recommender.open(redis=cluster.url, namespace="shop") as spread:
        for one in (recs, spread):
            one.replay(write_csv(tmp_path / "log.csv", LOG[:600]))
            one.ingest(LOG[600:])
            one.put_items({"item": "i1", "title": "One"})
            one.merge("u1", "u2"), one.merge("u3", "u2"), one.forget("u4"), one.rebuild()
        assert all(master.client.keys("*shop*:u:*") for master in cluster.masters())
        assert pair_table(spread) == pair_table(recs) and spread.verify().ok
        for strategy in ("slope-one", "item-item", "user-user", "popular", "trending"):
            here, there = (one.recommend("u1", strategy=strategy, include_seen=True, n=100) for one in (recs, spread))
            assert len(here) > 0, strategy
            assert {one.item: one.score for one in there} == pytest.approx({one.item: one.score for one in here})
        here, there = ({entry.item for entry in one.recommend("u1", strategy="again", n=100)} for one in (recs, spread))
        assert here == there != set()  # each shard learns its own weights, so the scores differ
        assert spread.similar("i2") == recs.similar("i2") and len(recs.similar("i2")) > 0
        assert len(spread.recommend("u5", include_seen=True)) == 10

        spread.backup("copy")
        recs.restore("copy", overwrite=True)
        recs.backup("copy")
        spread.restore("copy", overwrite=True)
        assert pair_table(spread) == pair_table(recs) and spread.replay("log.csv").accepted == 0
        assert "shop" in spread.namespaces()
        spread.drop()
        assert not any(master.client.keys("*shop*") for master in cluster.masters())


def test_live_events_wait_for_a_replica(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    with (
        RedisServer(tmp_path / "a", "--repl-diskless-sync-delay", "0") as master,
        RedisServer(tmp_path / "b", "--replicaof", "127.0.0.1", str(master.port)) as replica,
        Recommender.open(redis=master.url) as recs,
    ):
        wait_until(lambda: master.client.set("probe", 1) and replica.client.info("keyspace"))
        assert recs.ingest(rate("amy", "a", 3)).accepted == 1
        replica.process.send_signal(signal.SIGSTOP)
        with pytest.raises(IngestInterrupted, match=r"did not confirm.*may have been stored"):
            recs.ingest(rate("amy", "b", 3))


@pytest.mark.slow
def test_a_shard_that_lost_its_last_commits_is_mended_by_workers_and_by_replay(redis_server, store, tmp_path):
    """As after a failover. One shard's keys are put back as they were, and the others keep what they have."""
    client, store["shards"] = redis_server.client, 3
    with (
        Broker() as broker,
        Recommender.open(**store) as recs,
        Worker("--since", 0, kafka=broker.address, topic="events", **store),
    ):

        def send(start):
            broker.produce("events", LOG[start : start + 200])
            recs.replay(write_csv(tmp_path / "log.csv", LOG[600 : 700 + start]))
            wait_until(lambda: recs.stats().events == 300 + 2 * start)

        send(0)
        pattern = f"sr:{{{store['namespace']}:1}}:*"
        earlier = {key: client.dump(key) for key in client.keys(pattern)}
        send(200)
        turning_back = client.pipeline().delete(*client.keys(pattern))
        for key, value in earlier.items():
            turning_back.restore(key, 0, value)
        turning_back.execute()

        assert 0 < recs.replay("log.csv").accepted < 200
        broker.produce("events", LOG[400:600])
        wait_until(lambda: recs.stats().events == 900)
        Reference(LOG).assert_matches(recs)
        assert recs.verify().ok
