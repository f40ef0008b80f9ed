"""Each faster way of answering gives the plain one's answers."""

import random
import time
from contextlib import contextmanager
from itertools import repeat
from statistics import median
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from stream_recs.api.errors import InputError
from stream_recs.api.queries import ListQuery, SimilarQuery
from stream_recs.api.rule import Rule
from stream_recs.arrays import kernels
from stream_recs.model.tables import Table
from stream_recs.read.reader import Reader
from stream_recs.read.readiness import renewal_of_similarities
from stream_recs.server.sizing import default_processes
from stream_recs.server.threads import finished
from stream_recs.store.upkeep.compaction import compact
from tests.support.logs import START, rate, simulated, titled
from tests.support.processes import Server, wait_until

USERS = [f"u{at}" for at in range(30)]


@pytest.fixture
def compiled():
    """A context within which the kernels are compiled. Outside it they are plain again."""
    kernels.compile_all()
    fast = {kernel: kernel.run for kernel in kernels._kernels}

    def make_plain():
        for kernel in fast:
            kernel.run = kernel.plain

    @contextmanager
    def context():
        for kernel, run in fast.items():
            kernel.run = run
        try:
            yield
        finally:
            make_plain()

    make_plain()
    return context


def new_reader(recs):
    return Reader(recs.namespace(), Rule())


def lists_of(reader, **options):
    found = [reader.recommend(ListQuery(user, n=20, **options)) for user in [*USERS, "new"]]
    return [{entry.item: entry.score for entry in one} for one in found]


def assert_alike(lists, expected):
    """Sums in another order differ in their last digits, which may swap two items that all but tie."""
    for own, plain in zip(lists, expected, strict=True):
        assert sorted(own.values()) == pytest.approx(sorted(plain.values()), abs=1e-3)
        assert len(own.keys() - plain.keys()) <= 1
        assert all(score == pytest.approx(plain.get(item, score), abs=1e-3) for item, score in own.items())


@pytest.mark.slow
@pytest.mark.parametrize("widest_dense", [4096, 50])
def test_a_compiled_reader_that_follows_the_journal(shards, open_new, compiled, monkeypatch, widest_dense):
    monkeypatch.setattr("stream_recs.store.views.view.LONG", widest_dense)
    log = simulated(2400, users=30, items=300)
    with open_new(shards=shards) as recs:
        recs.put_items(titled(40))
        follower = new_reader(recs)
        upkeep = [None, None, "compact", None, "compact first", "forget", "rebuild", None]
        for step, job in enumerate(upkeep):
            for shard in recs.namespace().shards if job == "compact first" else ():
                compact(shard)
            recs.ingest(log[300 * step : 300 * step + 300])
            for shard in recs.namespace().shards if job == "compact" else ():
                compact(shard)
            if job == "forget":
                recs.forget("u1")
            if job == "rebuild":
                recs.rebuild()
            for options in (
                {},
                {"include_seen": True, "explain": step == 0},
                {"strategy": "slope-one"},
                {"strategy": "item-item"},
            ):
                expected = lists_of(new_reader(recs), **options)
                with compiled():
                    assert_alike(lists_of(follower, **options), expected)
            assert all(expected[2:-1])


@pytest.mark.slow
def test_rows_outlast_a_compaction_but_not_a_store_that_turns_back(recs, compiled, monkeypatch, tmp_path):
    def counts():
        view.refresh()
        rows = view.numbers_of(["a", "b"])
        return (view.matrix(Table.PAIRS, rows)[0, rows[1]] & 0xFFFF).item()

    recs.ingest(rate("amy", item, 3) for item in "ab")
    recs.backup(tmp_path / "backup.zip")
    view = new_reader(recs).view
    with compiled():
        assert counts() == 1
        compact(recs.namespace().home)
        recs.ingest(rate("ben", item, 3) for item in "ab")
        with monkeypatch.context() as patch:
            patch.setattr(view, "_stored", None)
            assert counts() == 2
        recs.restore(tmp_path / "backup.zip", overwrite=True)
        recs.ingest(rate(user, "a", 3) for user in ("cy", "di"))
        assert counts() == 1


@pytest.mark.slow
def test_sparse_rows_outlast_a_few_compactions(recs, compiled, monkeypatch):
    def cells_of(view):
        view.refresh()
        rows = view.each_row(Table.PAIRS, view.numbers_of(["i1", "i2"]))
        return [dict(zip(columns.tolist(), cells.tolist(), strict=True)) for columns, cells in rows]

    monkeypatch.setattr("stream_recs.store.views.view.LONG", 10)
    monkeypatch.setattr("stream_recs.store.views.shard_view._MOST_PENDING_BYTES", 300_000)
    log = simulated(2400, users=30, items=100)
    recs.ingest(log[:200])
    view = new_reader(recs).view
    view._stored = reads = Mock(wraps=view._stored)
    for start in range(200, len(log), 200):
        recs.ingest(log[start : start + 200])
        expected = cells_of(new_reader(recs).view)
        with compiled():
            assert cells_of(view) == expected
        compact(recs.namespace().home)
    assert 1 < reads.call_count < 6


def test_queries_that_share_one_read(shards, open_new):
    with open_new(shards=shards) as recs:
        recs.ingest(simulated(600, users=28, items=60))
        recs.ingest({"user": "u2", "item": "i1", "type": "impression", "time": START + 4000 * at} for at in range(5))
        recs.merge("u3", "u4")
        reader = new_reader(recs)
        expected = lists_of(reader)
        with reader.together(USERS):
            assert lists_of(reader) == expected
        with reader.together(USERS):
            recs.ingest([rate("u0", "i59", 5)])
            reader.stats()  # which moves the view on, so that what was read ahead is out of date
            assert lists_of(reader) == lists_of(new_reader(recs)) != expected


@pytest.mark.parametrize("pauses_before_a_write", [None, 1, 2, 4, 5])
def test_lists_that_are_made_in_step(shards, open_new, pauses_before_a_write):
    def writing():
        yield from repeat(None, pauses_before_a_write - 1)
        recs.ingest(rate(user, "i59", 5) for user in USERS)
        reader.stats()  # which moves the view on

    with open_new(shards=shards) as recs:
        recs.ingest(simulated(600, users=28, items=60))
        reader = new_reader(recs)
        steps = {user: reader.recommend_in_steps(ListQuery(user, n=20)) for user in [*USERS, "new"]}
        steps["bad"] = reader.recommend_in_steps(ListQuery("u1", seen_types=["nonsense"]))
        steps["similar"] = reader.similar_in_steps(SimilarQuery("i1"))
        if pauses_before_a_write:
            steps["write"] = writing()
        results = finished(steps)
        assert isinstance(results["bad"], InputError)
        lists = [{entry.item: entry.score for entry in results[user]} for user in [*USERS, "new"]]
        assert lists == lists_of(new_reader(recs))
        assert results["similar"].items == new_reader(recs).similar(SimilarQuery("i1")).items != []


def test_scoring_the_best_prospects_first_keeps_the_list(recs, monkeypatch):
    recs.ingest(simulated(3000, users=30, items=900))
    expected = lists_of(new_reader(recs))
    monkeypatch.setattr("stream_recs.read.stages.candidates.FIRST_TIER", 400)
    shared = [len(own.keys() & plain.keys()) for own, plain in zip(lists_of(new_reader(recs)), expected, strict=True)]
    assert np.mean(shared) > 18
    everything = recs.recommend("u0", n=1000, include_seen=True)
    assert len({entry.item for entry in everything}) == len(everything) == recs.stats().items


@pytest.mark.parametrize("items", [2000, 8000], ids=["written anew", "in place"])
def test_a_long_profile_is_patched(recs, redis_server, items):
    def sent():
        return redis_server.client.info("stats")["total_net_input_bytes"]

    chance = random.Random(0)
    log = [rate("amy", f"i{at}", 3, time=START + at, id=at) for at in range(items)]
    recs.ingest(log)
    sizes = []
    for at in range(items, items + 20):
        some = [
            rate("amy", f"i{chance.randrange(2 * items)}", 5, time=START + at, id=f"{at}-{one}")
            for one in range(at % 3 + 1)
        ]
        log += some
        before = sent()
        assert recs.ingest(some).accepted == len(some)
        sizes.append(sent() - before)
    assert median(sizes[-items % 3 :: 3]) < 10 * items  # of single events; the profile has 37 bytes for each
    assert {entry.item: entry.rating for entry in recs.user("amy").items} == {one["item"]: one["value"] for one in log}
    assert recs.ingest(log).duplicates == len(log) and recs.verify().ok


@pytest.mark.slow
def test_a_server_that_is_asked_nothing_keeps_its_rows(store, recs, redis_server):
    def calls_for_rows():
        return redis_server.client.info("commandstats")["cmdstat_lrange"]["calls"]

    log = simulated(25_200, users=2000, items=300)
    recs.ingest(log[:25_000])
    with Server(**store) as server:
        for some in (log[25_000:25_100], log[25_100:]):
            recs.ingest(some)
            time.sleep(2)
            compact(recs.namespace().home)
        before = calls_for_rows()
        assert server.get("/v1/recommend", user="u1")[0] == 200
        assert calls_for_rows() - before < 10  # the new rows of trends; an empty cache takes dozens
        served = server.get("/v1/recommend", user="u1", strategy="slope-one")[1]["items"]
    assert [entry["item"] for entry in served] == [entry.item for entry in recs.recommend("u1", strategy="slope-one")]


@pytest.mark.slow
def test_by_default_a_server_of_a_large_store_is_compiled_and_uses_the_cores(store, recs):
    recs.ingest(simulated(25_000, users=2000, items=300))
    with Server(**store, processes=0) as server:
        served = [server.get("/v1/recommend", user=user, n=20)[1]["items"] for user in USERS]
        top = psutil.Process(server.process.pid)
        maps = [str(process.memory_maps()) for process in (top, *top.children(recursive=True))]
        assert sum("llvmlite" in one for one in maps) == 2 * default_processes()  # each has one for costly calls
        by_items = server.get("/v1/recommend", user="u1", strategy="item-item")[1]["items"]
    assert [(one["item"], one["score"]) for one in by_items] == [
        (entry.item, entry.score) for entry in recs.recommend("u1", strategy="item-item")
    ]
    assert_alike([{one["item"]: one["score"] for one in own} for own in served], lists_of(new_reader(recs))[:-1])
    assert server.log == ""


@pytest.mark.slow
def test_a_server_whose_store_grows_is_compiled_meanwhile(store, recs):
    with Server(**store) as server:
        recs.ingest(simulated(25_000, users=2000, items=300))

        def is_compiled():
            assert server.get("/v1/recommend", user="u1")[0] == 200
            return "llvmlite" in str(psutil.Process(server.process.pid).memory_maps())

        wait_until(is_compiled, 180)
    assert server.log == ""


def test_similarities_are_renewed_only_while_they_are_asked_for(recs, monkeypatch):
    def renewed():
        return any(list(renewal_of_similarities(reader)))

    now = 0
    recs.ingest(simulated(12_000, users=300, items=200))
    reader = new_reader(recs)
    reader.view.clock = lambda: now
    assert not renewed()
    reader.recommend(ListQuery("u100", strategy="item-item"))
    recs.ingest([rate("u2", "i3", 5)])
    now += 25
    assert renewed() and not renewed()
    expected = lists_of(new_reader(recs), strategy="item-item")
    with monkeypatch.context() as patch:
        patch.setattr("stream_recs.read.adjusted_cosines.group_of", None)  # nothing is left to work out
        assert lists_of(reader, strategy="item-item") == expected
    recs.ingest([rate("u2", "i4", 5)])
    now += 601
    assert not renewed()


@pytest.mark.slow
def test_ratings_are_the_same_compiled(recs, compiled):
    chance = random.Random(0)
    types = ["click", "play", "skip", "purchase", "refund", "save", "share", "like", "dislike", "rate", "clear"]
    log = [
        rate(
            chance.choice(USERS),
            chance.randrange(30),
            chance.randrange(501) / 100,
            time=START + chance.randrange(10**7),
        )
        | {"type": chance.choice(types)}
        for _ in range(3000)
    ]
    with compiled():
        recs.ingest(log)
        rated = [recs.user(user) for user in USERS]
    assert rated == [recs.user(user) for user in USERS] and recs.verify().ok
