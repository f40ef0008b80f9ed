"""Ordinary mistakes lose and leak nothing."""

import json
import stat

import pytest

from stream_recs import InputError, Recommender
from stream_recs.api import times
from tests.support.logs import START, rate, simulated, write_csv
from tests.support.processes import run

READS_OR_REMOVES = [
    ["backup", "good.zip"],
    ["forget", "u1"],
    ["recommend", "u1"],
    ["stats"],
    ["expire", "--older-than", "1y"],
    ["rebuild"],
]


@pytest.mark.parametrize("span", ["6M", "6m"])
def test_a_span_of_minutes_or_months_is_refused_everywhere(recs, span):
    for call in (recs.expire, lambda span: recs.recommend(max_age=span), lambda span: recs.recommend(seen_within=span)):
        with pytest.raises(InputError, match="write 6min or 6mo"):
            call(span)


def test_expire_asks_before_it_removes_most(store, recs):
    recs.ingest([rate("amy", "a", 4, time=START), rate("amy", "b", 4, time=START), rate("amy", "c", 4)])
    expire = ["expire", "--older-than", "6mo", "--json"]
    assert json.loads(run(*expire, "--dry-run", **store).stdout) == {"removed": 2, "of": 3, "dry_run": True}
    refused = run(*expire, **store)
    assert (refused.returncode, "--yes" in refused.stdout, len(recs.user("amy").items)) == (2, True, 3)
    assert json.loads(run(*expire, "--yes", **store).stdout) == {"removed": 2}


@pytest.mark.slow
def test_in_the_wrong_folder_or_namespace_nothing_is_made_or_replaced(store, recs, tmp_path):
    recs.ingest(simulated(20))
    recs.backup(good := tmp_path / "good.zip")
    before, namespaces = good.read_bytes(), recs.namespaces()
    for command in READS_OR_REMOVES:
        no_store, mistyped = run(*command), run(*command, **store | {"namespace": "mistyped"})
        assert (no_store.returncode, mistyped.returncode) == (1, 1)
        assert ".stream-recs" in no_store.stderr and "no namespace mistyped" in mistyped.stderr
    assert (list(tmp_path.iterdir()), good.read_bytes()) == ([good], before)
    assert "mistyped" not in recs.namespaces() and store["namespace"] in namespaces


def test_a_query_from_python_creates_no_namespace(store, recs):
    recs.recommend("amy"), recs.stats()
    assert store["namespace"] not in recs.namespaces()


@pytest.mark.parametrize("user", ["undefined", "null", "None", "NaN", "[object Object]", "(not set)"])
def test_placeholders_are_no_users(recs, tmp_path, user):
    assert "placeholder" in recs.ingest(rate(user, "a", 4)).rejected[0].error
    assert recs.replay(write_csv(tmp_path / "log.csv", [rate(user, "a", 4), rate("amy", user, 4)])).accepted == 1
    with pytest.raises(InputError, match=r"into: .*placeholder"):
        recs.merge("amy", user)


def test_a_stored_placeholder_can_be_read_and_erased(store, recs):
    with Recommender.open(**store, placeholder_users=["anonymous"]) as other:
        assert other.ingest([rate("undefined", "a", 4), rate("anonymous", "a", 4)]).accepted == 1
    assert len(recs.user("undefined").items) == 1
    assert recs.forget("undefined") and not recs.user("undefined").items


def test_one_wrong_clock_does_not_age_an_item(shards, recs):
    recs.ingest([rate(f"u{at}", "today", 4) for at in range(4)])
    recs.ingest([rate("slow", "today", 4, time="2001-01-01"), rate("slow", "today", 5, time="2001-01-02")])
    recs.ingest([rate(f"u{at}", "old", 4, time=START) for at in range(4)])
    assert [entry.item for entry in recs.recommend(strategy="popular", max_age="1d")] == ["today"]


def test_eight_digits_are_a_date_on_every_route(recs, tmp_path):
    recs.ingest([rate("amy", "number", 4, time=20260501), rate("amy", "text", 4, time="20260501")])
    recs.replay(write_csv(tmp_path / "log.csv", [rate("amy", "file", 4, time=20260501)]))
    expected = times.write_time(times.read_time("2026-05-01"))
    assert [entry.evidence["last"] for entry in recs.user("amy").items] == [expected] * 3


def test_an_erased_id_is_in_no_file_once_the_command_ends(tmp_path):
    log = write_csv(tmp_path / "log.csv", [*simulated(50), rate("secret-amy", "i1", 5)])
    assert run("replay", log).returncode == run("forget", "secret-amy").returncode == 0
    files = [path for path in (tmp_path / ".stream-recs").rglob("*") if path.is_file()]
    assert files and not any(b"secret-amy" in path.read_bytes() for path in files)


def test_backups_and_rejects_are_private(store, tmp_path):
    assert run("replay", write_csv(tmp_path / "log.csv", [*simulated(50), {"user": "amy"}]), **store).returncode == 3
    assert run("backup", "copy.zip", **store).returncode == 0
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("copy.zip", "log.rejects.csv")} == {0o600}
