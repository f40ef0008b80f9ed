import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest

import stream_recs
from stream_recs.api.queries import ListQuery
from stream_recs.client import bulk
from tests.support.logs import rate, simulated, titled
from tests.support.processes import run


def rows_in(name):
    if name.endswith(".parquet"):
        return pyarrow.parquet.read_table(name).to_pylist()
    lines = Path(name).read_text().splitlines()
    return list(csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines))


def lists_in(rows):
    lists = {}
    for row in rows:
        lists.setdefault(row["user"], []).append(row["item"])
        assert int(row["rank"]) == len(lists[row["user"]])
    return lists


@pytest.fixture
def shop(shards, recs):
    recs.ingest(simulated(600, users=30, items=50))
    recs.ingest(
        {"user": "u5", "item": recs.recommend("u5")[0].item, "type": "impression", "time": 1_700_100_000 + 3600 * at}
        for at in range(6)
    )
    recs.put_items(entry | {"attributes": {"price": at}} for at, entry in enumerate(titled(50)))
    recs.put_placements({"name": "mail", "options": {"where": "price > 9", "n": 4}})
    recs.merge("u1", "u2")
    recs.forget("u3")
    return recs


@pytest.mark.parametrize("name", ["lists.csv", "lists.ndjson", "lists.parquet"])
def test_all_writes_what_recommend_gives(store, shop, name):
    done = run("recommend", "--all", "--placement", "mail", "--output", name, "--json", **store)
    assert json.loads(done.stdout) == {"users": 28, "rows": 112}, done.stderr
    rows = rows_in(name)
    assert list(rows[0]) == ["user", "rank", "item", "score"]
    assert lists_in(rows) == {
        user: [entry.item for entry in shop.recommend(user, placement="mail")] for user in lists_in(rows)
    }


def test_other_processes_give_the_same_rows(shop, monkeypatch):
    monkeypatch.setattr(bulk, "_FEW_USERS", 0)
    batches = bulk.batches_of(shop.namespace(), None, 500)
    lists = lists_in(row for rows in bulk.rows_by_batch(shop, ListQuery(), batches) for row in rows)
    assert len(lists) == 28 and lists == {user: [entry.item for entry in shop.recommend(user)] for user in lists}


@pytest.mark.parametrize(
    "content", ["u1\n\nu4\n=new\nu4\n", "user_id\nu1\nu4\n=new\n", "name;Customer ID\nA;u1\nB;u4\nC;=new\n"]
)
def test_users_from_a_file(store, recs, content):
    recs.ingest([rate("u2", "a", 5), rate("u4", "b", 5)])
    recs.merge("u1", "u2")
    Path("users.csv").write_text(content)
    done = run(
        "recommend", "--users", "users.csv", "--output", "lists.csv", "--list-ids", "--explain", "-n", 1, **store
    )
    rows = rows_in("lists.csv")
    assert lists_in(rows) == {"u1": ["b"], "u4": ["a"], "'=new": ["a"]}, done.stderr
    assert rows[0]["list"].startswith("L") and rows[0]["explanation"]


def test_a_mistake_leaves_no_file(store, recs):
    recs.ingest(rate("amy", "a", 5))
    for flags in (
        ["--all"],
        ["--all", "--output", "lists.xls"],
        ["--all", "--output", "lists.csv", "--where", "prize > 1"],
    ):
        assert run("recommend", *flags, **store).returncode == 2
    assert not list(Path().iterdir())


def test_a_frame_is_replayed_once_like_its_file_and_can_be_evaluated(recs):
    frame = pd.DataFrame(simulated(1500, users=40, items=60))
    frame["item"] = frame["item"].astype("category")
    frame.to_parquet("log.parquet")
    assert (recs.replay(frame.set_index("user")).accepted, recs.replay("log.parquet").accepted) == (1500, 0)
    mixed = pd.DataFrame(
        {"user": [7, "7", 7.0], "item": list("abc"), "type": "play", "seconds": pd.to_timedelta([90] * 3, "s")}
    )
    recs.ingest(mixed)
    assert [entry.evidence["plays"] for entry in recs.user(7).items] == [0.5] * 3
    scores = stream_recs.evaluate(frame, items=pd.DataFrame(titled(60)), questions=100).to_pandas()
    assert {"auto", "popular"} <= set(scores["strategy"]) and scores["value"].between(0, 5).all()
