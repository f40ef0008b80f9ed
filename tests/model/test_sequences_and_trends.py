"""The two tables that `auto` adds, against plain versions."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.model.tables import Table
from stream_recs.model.tables.sequences import REACH, WHOLE
from stream_recs.model.tables.sparse import unpack
from stream_recs.model.tables.trends import HALF_LIVES, Trend
from stream_recs.read.statistics import clock_of, trends_of
from tests.support.logs import START, rate

touches = st.tuples(st.sampled_from("uvw"), st.sampled_from("abcdefghijkl"), st.integers(0, 40), st.booleans())


@given(st.lists(st.lists(touches, max_size=25), min_size=1, max_size=6), st.integers(3, 12))
def test_sequence_counts(open_new, batches, window):
    last = {}
    with open_new(ratings={"window": window}) as recs:
        for batch in batches:
            recs.ingest(
                {"user": user, "item": item, "type": "click", "time": START + at} for user, item, at, _ in batch
            )
        view = recs.reader().view
        view.refresh()
        names, rows = view.items.names, view.rows(Table.SEQUENCES, np.arange(len(view.items)))
    for turn, (user, item, at, _) in enumerate(touch for batch in batches for touch in batch):
        last[user, item] = (max(at, last.get((user, item), (0,))[0]), turn)

    after = Counter()
    for user in "uvw":
        own = sorted((item for owner, item in last if owner == user), key=lambda item: (-last[user, item][0], item))
        own = sorted(own[:window], key=lambda item: last[user, item])
        for position, item in enumerate(own):
            for distance, later in enumerate(own[position + 1 : position + 1 + REACH], 1):
                after[item, later] += WHOLE // distance
    cells = zip(rows.row_of_cell, rows.columns, *unpack(rows.cells), strict=True)
    expected = {(i, j): (after[i, j], after[j, i]) for pair in after for i, j in (pair, pair[::-1])}
    assert {(names[i], names[j]): (forward, back) for i, j, forward, back in cells} == expected


@given(st.lists(touches, min_size=1, max_size=60), st.sampled_from([60, 3600, 86_400]))
def test_trends_fade_with_their_half_lives(open_new, log, step):
    end = START + 41 * step
    with open_new() as recs:
        for user, item, at, likes in log:
            recs.ingest(rate(user, item, 4 if likes else 2, time=START + at * step))
        recs.ingest(rate(witness, "other", 4, time=end) for witness in range(5))
        view = recs.reader().view
        view.refresh()
        assert clock_of(view) == end * 10**6
        found = trends_of(view)
    latest = {(user, item): (at, likes) for user, item, at, likes in sorted(log, key=lambda touch: touch[2])}
    for trend, half_life in zip(Trend, HALF_LIVES / 10**6, strict=True):
        expected = Counter()
        for (_, item), (at, likes) in latest.items():
            expected[item] += (likes or trend is Trend.SHOWN) * 0.5 ** ((41 - at) * step / half_life)
        assert {item: found[trend, view.items.numbers[item]] for item in expected} == pytest.approx(
            dict(expected), rel=0.07, abs=1e-3
        )
