"""The tables equal a plain dictionary version, however the events arrive."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs import Recommender
from stream_recs.api.events import TYPES, check_records
from stream_recs.store.tables import rows
from stream_recs.store.upkeep.compaction import compact
from tests.support.logs import START, pair_table, rate, simulated
from tests.support.reference import Reference

# Whole half hours, so that times tie often and a refund never falls inside an occasion.
events = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["amy", "ben", "{c}:1"]),
        "item": st.sampled_from(["9", "10", "a", "B", "é"]),
        "type": st.sampled_from([*TYPES, "rate", "purchase"]),
        "time": st.integers(1, 6).map(lambda step: 1800 * step),
        "value": st.integers(0, 500).map(lambda hundredths: hundredths / 100),
    },
    optional={
        "seconds": st.sampled_from([0, 9, 45, 90, 400]),
        "duration": st.sampled_from([90, 360]),
        "quantity": st.sampled_from([0.5, 1, 2, 30]),
        "gift": st.booleans(),
    },
)
batches = st.lists(st.tuples(st.lists(events, max_size=12), st.booleans(), st.booleans()), min_size=1, max_size=8)


@given(batches, st.integers(1, 5))
@settings(max_examples=40)
def test_any_batching_window_and_compaction(open_new, shards, batches, window):
    with open_new(shards=shards, ratings={"window": window}) as recs:
        sent = []
        for batch, then_compact, then_look in batches:
            assert recs.ingest(batch).accepted == len(batch)
            sent += batch
            if then_compact:
                compact(recs.namespace().home)
            if then_look:
                Reference(sent, window).assert_matches(recs)
        Reference(sent, window).assert_matches(recs)
        assert recs.verify().ok


@given(st.integers(0, 2**32), st.sampled_from([600, 86_400]))
@settings(max_examples=25)
def test_any_order_of_many_occasions_dated_or_not(open_new, seed, span):
    """More occasions than are kept, refunds inside them, and undated rows: the order must still not matter."""
    chance = random.Random(seed)
    kinds = ["click", "purchase", "purchase", "play", "refund"]
    log = [
        {
            "user": "amy",
            "item": chance.choice("ab"),
            "type": chance.choice(kinds),
            "quantity": chance.choice([0.1, 1, 2.7]),
        }
        | ({"time": START + chance.randrange(span)} if chance.random() < 0.6 else {})
        for _ in range(chance.randrange(250))
    ]
    profiles = []
    for _ in range(2):
        chance.shuffle(log)
        with open_new() as recs:
            size, writer = chance.randint(5, 250), recs.writer()
            for at in range(0, len(log), size):
                batch = check_records(log[at : at + size], TYPES).events
                writer.apply(batch.timed((START + span // 2) * 10**6, undated=True))
            profiles.append(recs.user("amy"))
    assert profiles[0] == profiles[1]


@pytest.mark.slow
@given(st.integers(0, 2**32), st.integers(2, 8))
@settings(max_examples=8)
def test_concurrent_writers_compactions_and_readers(open_new, monkeypatch, seed, window):
    monkeypatch.setattr(rows, "_CELLS_PER_CALL", 4)  # so that compaction takes many steps
    log, chance = simulated(400, users=5, items=10, seed=seed), random.Random(seed)
    chance.shuffle(log)
    with open_new(ratings={"window": window}) as recs:

        def write(share):
            with Recommender.from_settings(recs.settings) as own:
                for at in range(0, len(share), 7):
                    own.ingest(share[at : at + 7])
                    if at % 3 == 0:
                        compact(own.namespace().home)
                    table = pair_table(own)  # as of one commit, so it is its own mirror image
                    assert table
                    assert all(table[i, j] == (count, -total) for (j, i), (count, total) in table.items())

        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-4)
        try:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, [log[at::4] for at in range(4)]))
        finally:
            sys.setswitchinterval(interval)
        Reference(log, window).assert_matches(recs)
        assert recs.stats().events == 400
        assert recs.verify().ok


def test_rows_stay_exact_through_appends_and_folds(recs):
    log = simulated(3000, users=6, items=120)
    for at in range(0, len(log), 40):
        recs.ingest(log[at : at + 40])
        compact(recs.namespace().home)
    reference = Reference(log)
    assert pair_table(recs) == {pair: (count, reference.sum[pair]) for pair, count in reference.count.items()}


def test_a_user_with_ten_thousand_items(recs):
    recs.ingest(rate("collector", f"i{at}", 1 if at < 9000 else 5, time=START + at) for at in range(10_000))
    recs.ingest([rate("amy", "i0", 3), rate("amy", "fresh", 3)])
    assert [entry.item for entry in recs.recommend("collector")] == ["fresh"]
    assert (recs.pair("i9000", "i9999").count, recs.pair("i8999", "i9999").count) == (1, 0)
    assert recs.predict("collector", "unknown").raw == pytest.approx(1.4)

    before = recs.namespace().home.state().backlog
    recs.ingest({"user": "collector", "item": "i0", "type": "click"})
    assert recs.namespace().home.state().backlog - before < 30_000  # in proportion to the window
    assert (recs.pair("i0", "i9999").sum, recs.pair("i9000", "i9999").count) == (-4, 0)
    assert recs.verify().ok
