"""The runbook in docs/operations.md that undoes a bad import, step by step."""

import pytest

from stream_recs import Recommender
from tests.support.kafka import Worker
from tests.support.logs import pair_table, rate, simulated, write_csv
from tests.support.processes import run, wait_until
from tests.support.reference import Reference


@pytest.mark.slow
def test_undoing_a_bad_import(shards, broker, stack, recs, tmp_path):
    log, bad = simulated(400), [rate(f"u{at}", "spam", 5) for at in range(20)]
    more_bad = [rate(f"v{at}", "spam", 5) for at in range(20)]
    new = stack | {"namespace": stack["namespace"] + "-mended"}
    with Worker(**stack):
        broker.produce("events", log[:100], partition=0)
        wait_until(lambda: recs.stats().events == 100)
        assert run("backup", "good", **stack).returncode == 0

        broker.produce("events", log[100:200] + bad + log[200:300], partition=0)
        recs.replay(write_csv(tmp_path / "good.csv", log[300:]), write_csv(tmp_path / "bad.csv", more_bad))
        wait_until(lambda: recs.stats().events == 440)
    recs.forget("u1")
    recs.merge("u2", "u3")
    recs.put_items({"item": "i1", "title": "One"})

    assert run("restore", "good", "--carry-from", stack["namespace"], **new).returncode == 0
    assert run("replay", "good.csv", **new).returncode == 0
    with Recommender.open(**new) as mended, Worker("--skip-offsets", "0:200-219", **new):
        wait_until(lambda: mended.stats().lag == dict.fromkeys("0123", 0))
        kept = [
            event | {"user": "u3" if event["user"] == "u2" else event["user"]} for event in log if event["user"] != "u1"
        ]
        Reference(kept).assert_matches(mended)
        assert not any("spam" in pair for pair in pair_table(mended))
        assert (mended.user("u1").items, mended.recommend(candidates=["i1"])[0].title) == ([], "One")
