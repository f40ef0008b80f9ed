"""A server's writer leaves compaction to another thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_recs.api import times
from stream_recs.api.events import TYPES, check_records
from stream_recs.write.batches import Origin
from tests.support.logs import simulated

LIMIT = 60_000  # bytes of journal


@pytest.fixture
def writer(recs):
    writer = recs.writer()
    with ThreadPoolExecutor(1) as writer.aside:
        yield writer


def backlogs_after_batches(writer):
    log = simulated(3000, users=40, items=80)
    for start in range(0, len(log), 25):
        events = check_records(log[start : start + 25], TYPES).events.timed(times.now())
        writer.apply(events, Origin(journal_bytes=LIMIT))
        yield writer.namespace.home.state().backlog


def test_the_tables_stay_exact_and_the_journal_short(recs, writer):
    assert max(backlogs_after_batches(writer)) < 4 * LIMIT
    assert writer.namespace.home.state().compacted > 50
    assert recs.stats().events == 3000 and recs.verify().ok


def test_commits_go_on_meanwhile(writer):
    is_free = threading.Event()
    writer.aside.submit(is_free.wait, 30)
    backlogs = backlogs_after_batches(writer)
    assert any(backlog > 2 * LIMIT for backlog in backlogs) and not writer.namespace.home.state().compacted
    is_free.set()
    assert next(backlogs) < LIMIT
