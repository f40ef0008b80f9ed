"""Whole jobs with real exports: dry runs, rejects, ranges and overlaps."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_recs.api.errors import LogError
from stream_recs.api.outcomes import Tally
from tests.support.logs import START, dataset, simulated, write_csv
from tests.support.processes import run
from tests.support.reference import Reference

LOG = simulated(300)


def test_a_dry_run_shows_the_reading_and_stores_nothing(tmp_path):
    (tmp_path / "a.csv").write_text(
        "visitorid,itemid,event,timestamp\n1,2,view,1700000000\n,2,view,1\n1,3,buy,1700000060\n"
    )
    done = run("replay", "a.csv", "--dry-run")
    assert (done.returncode, done.stderr) == (3, "a.csv, line 3: user: is empty\n")
    for part in (
        "user from visitorid",
        "click 1, purchase 1",
        "22:13:20Z to 2023-11-14T22:14:20Z",
        '"item":"3"',
        "user 1",
    ):
        assert part in done.stdout
    assert json.loads(run("replay", "a.csv", "--dry-run", "--json").stdout)["files"][0]["items"] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_flags_add_to_the_settings_file_and_standard_input_is_a_log(tmp_path, store, recs):
    (tmp_path / "stream-recs.toml").write_text('[mapping]\nuser = 1\nitem = 2\ntype = 3\nrename_type = {v = "click"}\n')
    for accepted in (2, 0):
        done = run("replay", "-", "--rename-type", "b=purchase", "--json", stdin="amy,x,v\namy,y,b\n", **store)
        assert json.loads(done.stdout)["accepted"] == accepted
        assert done.stderr == "standard input: user from 1, item from 2, type from 3, no times\n"
    assert {one.item: one.rating for one in recs.user("amy").items} == {"x": 3.4, "y": 4.33}


def test_a_folder_of_mixed_formats(recs, tmp_path):
    (tmp_path / "logs/older").mkdir(parents=True)
    write_csv(tmp_path / "logs/day-9.csv", LOG[:100])
    (tmp_path / "logs/day-10.json").write_text(json.dumps(LOG[100:200]))
    pq.write_table(
        pa.Table.from_pylist([{"value": None} | one for one in LOG[200:]]), tmp_path / "logs/older/0.parquet"
    )
    for other in ("_SUCCESS", "README.txt", "chart.png", "day-9.rejects.csv"):
        (tmp_path / "logs" / other).write_text("no log")
    assert recs.replay(tmp_path / "logs") == Tally(accepted=300)
    Reference(LOG).assert_matches(recs)


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_a_file_that_is_written_anew_with_more_rows_gives_those(recs, tmp_path, form):
    for before, size in [(0, 100), (100, 300)]:
        if form == "json":
            (tmp_path / "log").write_text(json.dumps(LOG[:size]))
        else:
            pq.write_table(pa.Table.from_pylist([{"value": None} | one for one in LOG[:size]]), tmp_path / "log")
        assert recs.replay(tmp_path / "log") == Tally(size - before, duplicates=before)


@pytest.mark.parametrize(
    ("content", "mapping", "rejects"),
    [
        ("amy;a;like\nben;=1+1;lke\n\ncy;-5;like;?\n", {"user": 1, "item": 2, "type": 3}, "log.rejects.csv"),
        (
            '{"user":"amy","item":"a","type":"like"}\n{"user":"ben","item":"=1+1","type":"lke"}\n\n'
            '{"user":"cy","item":-5,"type":"like";?}\n',
            {},
            "log.rejects.ndjson",
        ),
    ],
)
def test_rejected_rows_can_be_corrected_and_replayed(recs, tmp_path, content, mapping, rejects):
    (tmp_path / "log").write_text(content)
    assert recs.replay("log", mapping=mapping, rejects=".") == Tally(accepted=1, rejected=2)
    text = (tmp_path / rejects).read_text()
    if mapping:
        rows = [(row[0], row[1][:11], *row[2:]) for row in csv.reader(text.splitlines()[1:], delimiter=";")]
        assert rows == [("2", "type: 'lke'", "ben", "'=1+1", "lke"), ("4", "the row has", "cy", "-5", "like", "?")]
    (tmp_path / rejects).write_text(corrected := text.replace("lke", "like").replace(";?", ""))
    assert recs.replay(rejects, mapping=mapping, rejects=".") == Tally(accepted=2)
    assert [recs.user(user).items[0].item for user in ("ben", "cy")] == ["=1+1", "-5"]

    assert recs.replay("log", mapping=mapping, rejects=".").rejected == 0
    (tmp_path / "log").write_text(content + content.splitlines(keepends=True)[1])
    assert recs.replay("log", mapping=mapping, rejects=".").rejected == 1
    assert (tmp_path / rejects).read_text() == corrected
    assert (tmp_path / rejects.replace("rejects", "rejects-2")).exists()


def test_ranges_of_one_file(recs, tmp_path):
    path, first, second = write_csv(tmp_path / "a.csv", LOG), LOG[100]["time"], LOG[200]["time"]
    assert recs.replay(path, since=first, until=second) == Tally(accepted=100, skipped=200)
    assert recs.replay(path, until=first) == Tally(accepted=100, skipped=200)
    assert recs.replay(path) == Tally(accepted=100, duplicates=200)
    assert recs.replay(path, since=second) == Tally(duplicates=100, skipped=200)
    Reference(LOG).assert_matches(recs)


def test_a_known_file_under_another_mapping_is_refused(recs, tmp_path):
    recs.replay(path := write_csv(tmp_path / "a.csv", LOG))
    with pytest.raises(LogError, match="another mapping"):
        recs.replay(path, mapping={"user": "item", "item": "user"})


@pytest.mark.parametrize("later", [slice(8000, None), slice(8999, None), slice(5000, 5040)])
def test_any_overlap_is_found_however_small(recs, tmp_path, later):
    log = simulated(10_000, users=500, items=50)
    recs.replay(write_csv(tmp_path / "a.csv", log[:9000]))
    new = sum(one["time"] >= START + 60 * 9000 for one in log[later])
    assert recs.replay(write_csv(tmp_path / "b.csv", log[later][::-1])) == Tally(new, duplicates=len(log[later]) - new)


def test_other_servers_logs_of_the_same_hours_and_exports_with_ids_go_in(recs, tmp_path):
    recs.replay(write_csv(tmp_path / "a.csv", LOG))
    assert recs.replay(write_csv(tmp_path / "b.csv", simulated(300, seed=1))).accepted == 300
    named = [event | {"id": at} for at, event in enumerate(simulated(300, seed=2))]
    recs.replay(write_csv(tmp_path / "c.csv", named[:200]))
    assert recs.replay(write_csv(tmp_path / "d.csv", named[100:])) == Tally(accepted=100, duplicates=100)


@pytest.mark.slow
def test_raw_online_retail_needs_no_flags():
    done = run("replay", dataset("raw/online-retail.csv.gz"), "--dry-run", "--json")
    reply = json.loads(done.stdout)
    assert (done.returncode, reply["accepted"], reply["rejected"]) == (3, 406_829, 135_080)
    assert len(done.stderr.splitlines()) < 8


@pytest.mark.slow
def test_raw_deskdrop_names_its_flags_and_then_goes_in_whole(store, recs):
    done = run("replay", path := dataset("raw/deskdrop.csv.gz"), **store)
    assert (done.returncode, recs.stats().events) == (1, 0)
    assert "--rename-type 'comment created=TYPE' --rename-type follow=TYPE" in done.stderr
    done = run("replay", path, "--rename-type", "COMMENT CREATED=share", "--rename-type", "FOLLOW=save", **store)
    assert (done.returncode, recs.stats().events, recs.stats().users) == (0, 72_312, 1895)
