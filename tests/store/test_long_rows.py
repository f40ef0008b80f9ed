import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.model.tables import Table, shortlists
from stream_recs.model.tables.sparse import Rows, pack, unpack
from stream_recs.store.tables import rows
from stream_recs.store.tables.cells import compressed, pack_rows, unpack_rows
from stream_recs.store.upkeep.compaction import compact
from stream_recs.store.views import shard_view
from stream_recs.store.views import view as view_module
from tests.support.logs import rate, simulated

halves = st.one_of(
    st.integers(-130, 130), st.integers(32_760, 32_770), st.integers(-32_770, -32_760), st.integers(-(2**31), 2**31 - 1)
)


@given(st.lists(st.lists(st.tuples(st.integers(0, 2**31 - 1), halves, halves), max_size=5), max_size=5))
def test_any_cells_survive_packing(table):
    given_rows = [np.array(row, np.int64).reshape(-1, 3).T for row in table]
    before = Rows.stack([(columns.astype(np.int32), pack(count, total)) for columns, count, total in given_rows])
    after = unpack_rows([[chunk] for chunk in pack_rows(before)])
    assert all(np.array_equal(getattr(after, part), getattr(before, part)) for part in Rows.__slots__)


@given(st.integers(0, 2**32), st.integers(200, 600))
def test_a_long_chunk_survives_compression(seed, size):
    chance = np.random.default_rng(seed)
    columns = chance.choice(1_000_000, size, replace=False).astype(np.int32)
    cells = pack(chance.choice([1, 2, -1, 300], size), chance.choice([0, 100, -400, 10**6], size))
    (chunk,) = pack_rows(Rows.stack([(columns, cells)]))
    after = unpack_rows([[compressed(chunk)]])
    assert dict(zip(after.columns, after.cells, strict=True)) == dict(zip(columns, cells, strict=True))
    assert len(compressed(chunk)) < len(chunk) or len(chunk) < 256 * 7


@pytest.mark.parametrize("compact_each", [True, False])
def test_auto_reads_a_bounded_shortlist_of_a_long_row(recs, monkeypatch, compact_each):
    for module in (rows, shard_view, view_module):
        monkeypatch.setattr(module, "LONG", 20)
    monkeypatch.setattr(shortlists, "SHORT", 10)
    for wave in range(8):
        companion = "early" if wave < 4 else "late"
        recs.ingest(
            rate(f"{wave}-{user}", item, 4) for user in range(12) for item in ("hit", companion, f"rare-{wave}-{user}")
        )
        if compact_each:
            compact(recs.namespace().home)
    (view := recs.reader().view).refresh()
    short = view.rows(Table.PAIRS, hit := np.array([view.items.numbers["hit"]]), short=True)
    counts = dict(
        zip([view.items.names[column] for column in short.columns], unpack(short.cells)[0].tolist(), strict=True)
    )
    assert len(counts) <= 20 < len(view.rows(Table.PAIRS, hit).cells) == 99
    assert (counts["early"], counts["late"]) == (48, 48)
    assert {entry.item for entry in recs.recommend(items=["hit"], n=2)} == {"early", "late"}
    assert recs.verify().ok


@pytest.mark.parametrize("strategy", ["auto", "slope-one"])
def test_a_wide_catalogue_is_ranked_as_a_narrow_one_is(shards, recs, monkeypatch, strategy):
    recs.ingest(simulated(400, users=60, items=90))

    def scores():
        listed = (recs.recommend(f"u{user}", strategy=strategy, n=100, include_seen=True) for user in range(20))
        return {(user, entry.item): entry.score for user, entries in enumerate(listed) for entry in entries}

    narrow = scores()
    monkeypatch.setattr(view_module, "LONG", 0)
    assert scores() == pytest.approx(narrow, abs=1e-3) and len(narrow) > 500
