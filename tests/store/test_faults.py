"""Whatever fails, nothing is lost or doubled, and the message names the cause."""

import itertools
import signal

import pytest

from stream_recs import Recommender, SettingsError, StoreError
from stream_recs.api.errors import IngestInterrupted
from stream_recs.store.tables import rows
from stream_recs.store.upkeep.compaction import compact
from tests.support.logs import rate, simulated, write_csv
from tests.support.processes import RedisServer, free_port, run
from tests.support.proxy import LossyProxy
from tests.support.reference import Reference


def test_a_commit_whose_reply_is_lost_counts_once(redis_server, store):
    commits, log = itertools.count(), simulated(200)
    with (
        LossyProxy(redis_server.port, lambda request: b":commits" in request and next(commits) % 2 == 0) as proxy,
        Recommender.open(**store | {"redis": proxy.url}) as recs,
    ):
        for at in range(0, 200, 20):
            assert recs.ingest(log[at : at + 20]).accepted == 20
        assert proxy.lost >= 9
        assert recs.stats().events == 200
        Reference(log).assert_matches(recs)


@pytest.mark.parametrize("phase", range(3))
def test_any_reply_may_be_lost(redis_server, store, recs, tmp_path, monkeypatch, phase):
    """Over the three phases, this covers each step of numbering, committing, compacting and rebuilding."""
    monkeypatch.setattr(rows, "_CELLS_PER_CALL", 20)
    scripts, log = itertools.count(), simulated(300)
    with (
        LossyProxy(redis_server.port, lambda request: b"EVALSHA" in request and next(scripts) % 3 == phase) as proxy,
        Recommender.open(**store | {"redis": proxy.url}) as lossy,
    ):
        assert lossy.replay(write_csv(tmp_path / "log.csv", log[:200])).accepted == 200
        assert lossy.replay(write_csv(tmp_path / "log.csv", log)).accepted == 100
        assert recs.verify().ok
        lossy.rebuild()
        assert proxy.lost > 10
    Reference(log).assert_matches(recs)


def test_a_commit_in_doubt_says_so(redis_server, store):
    with (
        LossyProxy(redis_server.port, lambda request: b":commits" in request) as proxy,
        Recommender.open(**store | {"redis": proxy.url}) as recs,
        pytest.raises(IngestInterrupted, match="may have been stored") as raised,
    ):
        recs.ingest([rate("amy", "a", 3), {}, rate("amy", "b", 3)])
    assert raised.value.receipt.retry == [0, 2]


@pytest.mark.parametrize("steps", [0, 1, 4, 15, 16])
def test_a_compaction_that_stopped_half_way(recs, monkeypatch, steps):
    log = simulated(400)
    recs.ingest(log[:100])
    compact(recs.namespace().home)
    recs.ingest(log[100:300])
    write, left = rows.StoredTable._write, itertools.count(steps, -1)

    def dying(*arguments):
        if not next(left):
            raise KeyboardInterrupt
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rows, "_CELLS_PER_CALL", 1)
        patch.setattr(rows, "_ROWS_PER_CALL", 1)
        patch.setattr(rows.StoredTable, "_write", dying)
        compact(recs.namespace().home)
    recs.ingest(log[300:])
    Reference(log).assert_matches(recs)
    assert recs.stats().ratings == sum(
        value is not None for own in Reference(log).ratings.values() for value in own.values()
    )
    assert recs.verify().ok


def test_caches_notice_a_store_that_was_turned_back(tmp_path):
    """As after a failover to a replica that missed the last commits, whose numbers are then used again."""
    before, lost = [rate("amy", "a", 1), rate("amy", "b", 2)], [rate("amy", "c", 3)]
    after = [rate("amy", "d", 5), rate("ben", "c", 1), rate("ben", "a", 4)]
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url) as recs:
        recs.ingest(before)
        server.client.save()
        recs.ingest(lost)
        Reference(before + lost).assert_matches(recs)
        server.kill()
        server.start()
        with Recommender.open(redis=server.url) as other:
            other.ingest(after[0])
        recs.ingest(after[1:])
        Reference(before + after).assert_matches(recs)

        server.client.flushall()
        recs.ingest(lost)
        Reference(lost).assert_matches(recs)
        assert recs.stats().items == 1


def test_an_evicting_redis_is_refused_until_it_is_mended(tmp_path):
    with (
        RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru") as server,
        Recommender.open(redis=server.url) as recs,
    ):
        with pytest.raises(StoreError, match="allkeys-lru"):
            recs.ingest(rate("amy", "a", 3))
        assert server.client.dbsize() == 0
        server.client.config_set("maxmemory-policy", "noeviction")
        assert recs.ingest(rate("amy", "a", 3)).accepted == 1


def test_a_full_redis_refuses_a_commit_whole(tmp_path):
    log = simulated(200)
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url) as recs:
        recs.ingest(log[:100])
        server.client.config_set("maxmemory", 1)
        with pytest.raises(IngestInterrupted, match="is full") as raised:
            recs.ingest(log[100:])
        assert raised.value.receipt.retry == list(range(100))
        Reference(log[:100]).assert_matches(recs)
        server.client.config_set("maxmemory", 0)
        recs.ingest(log[100:])
        Reference(log).assert_matches(recs)


def test_a_stalled_redis_gives_an_error(tmp_path):
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url + "?socket_timeout=0.2") as recs:
        recs.stats()
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(StoreError, match="no answer"):
            recs.stats()
        server.process.send_signal(signal.SIGCONT)
        assert recs.stats().events == 0


@pytest.mark.slow
def test_no_message_holds_a_password(tmp_path):
    with RedisServer(tmp_path, password="right") as server:
        for url, cause in [
            (f"redis://:hunter2@127.0.0.1:{server.port}", "refused the user name or password"),
            (f"redis://amy:hunter2@127.0.0.1:{free_port()}", "is unreachable"),
            (f"redis://127.0.0.1:{free_port()}?password=hunter2", "is unreachable"),
            ("redis://:hunter2/x@127.0.0.1", "expected a URL"),
            ("hunter2@127.0.0.1", "expected a URL"),
        ]:
            done = run("stats", redis=url)
            assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
            assert cause in done.stderr
            assert "hunter2" not in done.stderr
        assert run("namespaces", redis=server.url).returncode == 0


def test_an_unknown_format_is_left_untouched(redis_server, store, recs):
    redis_server.client.hset(recs.namespace().home.keys.meta, "format", 99)
    for call in (recs.stats, recs.verify, recs.rebuild, lambda: recs.ingest(rate("amy", "a", 3))):
        with pytest.raises(StoreError, match="format 99"):
            call()
    assert len(redis_server.client.keys(f"*{store['namespace']}*")) == 1


def test_other_settings_may_read_but_not_write(store):
    with Recommender.open(**store, ratings={"window": 2}) as first:
        first.ingest(rate("amy", item, 3) for item in "abc")
    with Recommender.open(**store) as adopting:
        adopting.ingest(rate("ben", item, 3) for item in "abc")
        assert (adopting.pair("a", "b").count, adopting.pair("a", "c").count) == (2, 0)
    with Recommender.open(**store, ratings={"window": 3}) as other:
        assert other.stats().events == 6
        with pytest.raises(SettingsError, match="rebuild"):
            other.ingest(rate("amy", "d", 3))


def test_a_rule_that_was_stored_with_fewer_fields_still_takes_writes(redis_server, recs):
    recs.ingest(rate("amy", "a", 3))
    redis_server.client.hset(recs.namespace().home.keys.meta, "rule", '{"window": 1000}')
    assert recs.ingest(rate("amy", "b", 3)).accepted == 1
