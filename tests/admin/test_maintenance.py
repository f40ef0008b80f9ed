import json
import threading

import pytest

from stream_recs import Recommender, StoreError
from stream_recs.api.replies import Difference
from stream_recs.model.profiles import key_of_user
from stream_recs.model.tables import Table
from stream_recs.store.upkeep.compaction import compact
from stream_recs.write.transaction import Transaction
from tests.support.logs import dataset, rate, simulated
from tests.support.processes import run
from tests.support.reference import Reference


@pytest.fixture
def first_row(recs):
    """The key of row `a` in a compacted table of two items."""
    recs.ingest([rate("amy", "a", 4), rate("amy", "b", 3)])
    compact(shard := recs.namespace().home)
    assert recs.verify().ok
    return shard.keys.table(0, Table.PAIRS) + ":0"


def test_verify_catches_one_corrupted_cell_and_rebuild_mends_it(redis_server, store, recs, first_row):
    chunk = bytearray(redis_server.client.lindex(first_row, 0))
    (cell,) = (at for at in range(0, len(chunk), 7) if chunk[at] == 1)
    chunk[cell + 5] += 1
    redis_server.client.lset(first_row, 0, bytes(chunk))

    assert recs.verify().examples == [Difference("pairs", "a", "b", count=0, sum=1)]
    done = run("verify", "--json", **store)
    assert (done.returncode, json.loads(done.stdout)["differences"]) == (1, 1)
    assert run("rebuild", **store).returncode == run("verify", **store).returncode == 0
    assert recs.pair("a", "b").sum == 1
    assert not redis_server.client.exists(first_row)


def test_verify_catches_a_lost_row_or_profile(redis_server, recs, first_row):
    redis_server.client.delete(first_row)
    assert recs.verify().differences == 2
    recs.rebuild()
    redis_server.client.delete(recs.namespace().home.keys.profile(key_of_user("amy")))
    assert not recs.verify().ok


def test_a_row_of_rubbish_is_an_error(redis_server, recs, first_row):
    redis_server.client.lset(first_row, 0, b"\xff" * 24)
    with pytest.raises(StoreError, match="damaged"):
        recs.verify()


def test_rebuild_applies_new_settings_while_others_write_and_read(store, recs):
    log = simulated(600)
    recs.ingest(log[:300])

    def keep_going():
        for event in log[300:]:
            recs.ingest(event)
            recs.recommend(event["user"])

    (writing := threading.Thread(target=keep_going)).start()
    for window in (7, 3):
        with Recommender.open(**store, ratings={"window": window}) as changing:
            changing.rebuild()
            assert changing.verify().ok
    writing.join()
    Reference(log, window=3).assert_matches(recs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["deskdrop", "kuairand", "movielens-100k", "online-retail", "retailrocket"])
def test_real_logs_replay_and_verify(tmp_path, name):
    with Recommender.open(data=tmp_path) as recs:
        counts = recs.replay(dataset(f"logs/{name}.csv.gz"))
        assert counts.accepted == recs.stats().events > 70_000
        assert (counts.rejected, counts.duplicates) == (0, 0)
        assert recs.verify().ok


@pytest.mark.parametrize("share_bytes", [1500, 6000])
def test_a_recount_in_shares_misses_no_row(recs, redis_server, monkeypatch, share_bytes):
    recs.ingest(log := simulated(600, users=12, items=40))
    whole, keys = recs.verify(), recs.namespace().home.keys
    monkeypatch.setattr("stream_recs.store.upkeep.recount._SHARE_BYTES", share_bytes)
    for module in ("store.shard", "admin.rebuild"):
        monkeypatch.setattr(f"stream_recs.{module}.USERS_PER_READ", 5)
    assert recs.verify() == whole and whole.ok
    redis_server.client.delete(*(f"{keys.table(0, 'pairs')}:{row}" for row in range(40)))
    reference = Reference(log)
    assert recs.verify().differences == len(reference.count)
    recs.rebuild()
    reference.assert_matches(recs)
    assert recs.verify() == whole


def with_junk(recs):
    """A log, beside a crawler's ids that have expired since."""
    log = simulated(300)
    recs.ingest([rate("crawler", f"junk{at}", 3, time=10**9) for at in range(500)] + log)
    recs.put_items({"item": "listed", "title": "No events yet"})
    assert recs.expire("10y") == 500
    return log


def test_rebuild_frees_the_numbers_of_items_that_are_gone(shards, store, recs):
    log = with_junk(recs)
    before = recs.recommend("u1", strategy="popular", max_age="10y", n=100)
    assert len(before) > 0
    with Recommender.open(**store) as other:
        other.rebuild()
    assert recs.recommend("u1", strategy="popular", max_age="10y", n=100) == before
    assert "listed" in [entry.item for entry in recs.recommend("u1", n=100)]
    (view := recs.reader().view).refresh()
    assert len(view.items) == 16
    recs.ingest(more := [rate("u1", "junk7", 5, time=log[-1]["time"] + 1)])
    Reference(log + more).assert_matches(recs)
    assert recs.verify().ok


def test_a_rebuild_that_dies_while_it_renumbers_loses_nothing(store, recs, monkeypatch):
    log = with_junk(recs)
    with monkeypatch.context() as dying, pytest.raises(ZeroDivisionError):
        dying.setattr(Transaction, "commit", lambda *_: 1 / 0)
        recs.rebuild()
    recs.ingest(more := [rate("u1", "new", 5, time=log[-1]["time"] + 1)])
    for _ in range(2):
        Reference(log + more).assert_matches(recs)
        assert recs.verify().ok
        recs.rebuild()


def test_an_item_takes_no_more_than_the_most_users(recs, monkeypatch):
    monkeypatch.setattr("stream_recs.write.writer.MAX_RATERS", 3)
    recs.ingest([rate(f"u{at}", "hit", 4) for at in range(3)])
    receipt = recs.ingest([rate("u3", "hit", 4), rate("u3", "other", 4), rate("u0", "hit", 5)])
    assert (receipt.accepted, [one.index for one in receipt.rejected]) == (2, [0])
    assert "limit of 2,000,000 users" in receipt.rejected[0].error
