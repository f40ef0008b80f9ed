"""Whatever a reader's caches drop or keep, its rows equal a plain dictionary version."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs.api.rule import Rule
from stream_recs.arrays.grouping import numbered, sorted_order
from stream_recs.model.tables import Table, sparse
from stream_recs.model.tables.shortlists import LONG
from stream_recs.model.tables.sparse import Rows, unpack
from stream_recs.store.upkeep.compaction import compact
from stream_recs.store.views import caches
from stream_recs.store.views.shard_view import CACHE_BYTES, ShardView, no_dense_rows
from tests.support.logs import rate, simulated
from tests.support.reference import Reference


@pytest.mark.slow
@given(st.integers(0, 2**32), st.sampled_from([1, 3000, 1 << 20]), st.sampled_from([7, 1 << 20]))
@settings(max_examples=12)
def test_rows_are_exact_in_a_cache_of_any_size(open_new, monkeypatch, seed, cache_bytes, worth_scipy):
    monkeypatch.setattr(caches, "DENSE_ROWS_AT_ONCE", 1)
    monkeypatch.setattr(sparse, "_WORTH_SCIPY", worth_scipy)
    log, chance = simulated(300, users=6, items=60, seed=seed), random.Random(seed)
    with open_new() as recs:
        view = ShardView(recs.namespace().home, Rule(), cache_bytes)
        for end in range(20, len(log), 20):
            recs.ingest(log[end - 20 : end])
            if chance.random() < 0.2:
                compact(recs.namespace().home)
            view.refresh()
            reference, names = Reference(log[:end]), view.items.names
            for _ in range(3):
                rows = np.array(chance.sample(range(len(names)), chance.randint(0, min(len(names), 12))), int)
                dense, listed = view.matrix(Table.PAIRS, rows), view.each_row(Table.PAIRS, rows)
                for row, whole, (columns, cells) in zip(rows, dense, listed, strict=True):
                    assert dict(zip(columns, cells, strict=True)) == {at: whole[at] for at in whole.nonzero()[0]}
                    for name, *cell in zip(names, *unpack(whole), strict=True):
                        pair = names[row], name
                        assert name == names[row] or cell == [reference.count.get(pair, 0), reference.sum.get(pair, 0)]


def test_all_rows_together_keep_to_the_limit_as_the_catalogue_grows(recs, monkeypatch):
    def held_after_reading_all():
        view.refresh()
        tracemalloc.start()
        for rows in np.array_split(np.arange(len(view.items)), 20):
            for table in (Table.PAIRS, Table.SEQUENCES):
                view.each_row(table, rows)
                if view.is_narrow:
                    view.matrix(table, rows)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return held

    monkeypatch.setattr("stream_recs.store.views.view.LONG", 600)
    view, limit = ShardView(recs.namespace().home, Rule(), 2 << 20), 2 << 20
    for items, most in ((500, 1.5), (700, 1.2)):  # dense rows may take more
        recs.ingest(rate("amy", item, 3) for item in range(items))
        compact(recs.namespace().home)
        assert 0.8 * limit < held_after_reading_all() < most * limit


cells = st.tuples(st.sampled_from([0, 1, 5, 2**17]), st.sampled_from([1, 2, 2**63, 2**64 - 1]))
tables = st.lists(st.lists(cells, max_size=6), min_size=3, max_size=3)


@given(tables, tables, st.sampled_from([-1, 100]))
def test_rows_add_up_with_any_repeats(monkeypatch, first, second, worth_scipy):
    def row_of(pairs):
        return np.array([column for column, _ in pairs], np.int32), np.array([value for _, value in pairs], np.uint64)

    monkeypatch.setattr(sparse, "_WORTH_SCIPY", worth_scipy)
    total = Rows.stack(list(map(row_of, first))).plus(Rows.stack(list(map(row_of, second))))
    for at, (one, other) in enumerate(zip(first, second, strict=True)):
        sums = Counter()
        for column, value in one + other:
            sums[column] = (sums[column] + value) % 2**64
        assert sorted(zip(*total.row(at), strict=True)) == sorted((+sums).items())


@given(st.lists(st.integers(0, 3) | st.integers(0, 2**63 - 1) | st.sampled_from([2**59, 2**60, 2**61, 2**62])))
def test_the_quick_order_is_the_stable_one(keys):
    assert sorted_order(np.array(keys, np.int64)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "ab", None]), st.integers(0, 300)), max_size=8))
def test_runs_of_one_object_are_numbered_as_any_values_are(runs):
    values = [one for value, length in runs for one in [value and "".join(list(value))] * length][::-1]
    distinct, codes = numbered(np.array(values[::-1], object)[::-1])
    assert distinct == list(dict.fromkeys(values)) and [distinct[code] for code in codes] == values


def test_every_row_of_the_widest_narrow_catalogue_fits_in_the_cache():
    cache = no_dense_rows(Table.PAIRS, CACHE_BYTES)
    cache.make_room([0], LONG)
    assert len(cache.cells) >= LONG
