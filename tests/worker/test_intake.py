"""Exactly once must not rest on the consumer: here it skips, repeats and goes stale at will."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.kafka.positions import Extent
from stream_recs.worker import intake
from stream_recs.worker.choices import Choices
from stream_recs.worker.intake import Fetch, Intake
from tests.support.logs import simulated
from tests.support.reference import Reference

END = 30
NO_REJECTS = SimpleNamespace(send=lambda unpacked, causes: None)
spans = st.tuples(st.integers(0, 1), st.integers(0, END), st.integers(0, END))


@pytest.mark.slow
@given(
    st.sets(st.integers(0, END - 1)), st.lists(st.tuples(st.integers(0, 1), st.lists(spans, min_size=1, max_size=4)))
)
def test_any_fetches_by_any_worker(open_new, monkeypatch, shards, markers, deliveries):
    """`markers` are offsets that hold no record, as transactions and compaction leave."""
    monkeypatch.setattr(intake, "USERS_PER_COMMIT", 7)
    log = iter(simulated(2 * END, users=3, items=4))
    topic = {(partition, offset): next(log) for partition in (0, 1) for offset in range(END) if offset not in markers}

    def fetch(partition, one, other):
        start, end = sorted((one, other))
        records = [
            SimpleNamespace(
                headers=(),
                partition=partition,
                offset=offset,
                timestamp=1,
                value=json.dumps(topic[partition, offset]).encode(),
            )
            for offset in range(start, end)
            if offset not in markers
        ]
        return Fetch(partition, start, end, records)

    with open_new(shards=shards) as recs:
        workers = [Intake(recs.writer(), "events", NO_REJECTS, Choices()) for _ in range(2)]
        extents = dict.fromkeys((0, 1), Extent(0, END))
        workers[0].starts(extents, workers[0].positions([0, 1]), [0, 1])
        for worker, batch in deliveries:
            workers[worker].apply([fetch(*span) for span in batch])
        starts = workers[0].starts(extents, workers[0].positions([0, 1]), [0, 1])
        assert workers[0].apply([fetch(partition, start, END) for partition, start in starts.items()]) == set()
        assert recs.stats().events == len(topic)
        Reference(list(topic.values())).assert_matches(recs)
