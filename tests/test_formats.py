"""What users stored with a release opens, whole, in this version."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from stream_recs import Recommender, StoreError
from stream_recs.events import times
from tests.support.logs import START, rate, simulated, write_csv
from tests.support.processes import RedisServer

FORMATS = sorted((Path(__file__).parent / "fixtures").glob("format-*"))
RETRIED = rate("guest", "i1", 5, time=START, id="e-1")


def answers(recs):
    users = [f"u{number}" for number in range(8)] + ["guest", "é/amy"]
    return msgspec.json.decode(
        msgspec.json.encode(
            {
                "stats": recs.stats(),
                "users": [recs.export(user) for user in users],
                "lists": [recs.recommend(user, strategy="slope-one", include_seen=True) for user in users],
                "filtered": recs.recommend(strategy="popular", category="odd", max_age="1000y"),
            }
        )
    )


def write_fixtures(folder):
    """`python -c "from tests.test_formats import *; write_fixtures(Path('tests/fixtures/format-N'))"`"""
    folder.mkdir()
    rule = {"window": 6, "types": {"comment": 1.5}}
    with RedisServer(folder) as server, Recommender.open(redis=server.url, shards=2, ratings=rule) as recs:
        recs.replay(write_csv(folder / "log.csv", simulated(150, users=8, items=10)))
        recs.forget("u7")
        recs.ingest([RETRIED, {"user": "u1", "item": "i2", "type": "comment", "time": START}])
        recs.merge("guest", "é/amy")  # these last commits stay in the journal
        recs.put_items(
            {"item": f"i{at}", "title": f"Item {at}", "categories": ["odd"] * (at % 2), "data": {"n": at}}
            for at in range(9)
        )
        recs.backup(folder / "backup.zip")
        (folder / "answers.json").write_text(json.dumps({"made": times.now(), "answers": answers(recs)}) + "\n")
        server.client.save()


@pytest.mark.parametrize("kind", ["store", "backup"])
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_it_opens_whole(folder, kind, tmp_path, monkeypatch):
    expected = json.loads((folder / "answers.json").read_text())
    monkeypatch.setattr(times, "now", lambda: expected["made"])  # event ids are remembered for a week
    if kind == "store":
        shutil.copy(folder / "dump.rdb", tmp_path)
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url) as recs:
        if kind == "backup":
            recs.restore(folder / "backup.zip")
        assert answers(recs) == expected["answers"] and recs.verify().ok
        assert recs.replay(folder / "log.csv").duplicates == 150
        receipt = recs.ingest(
            [RETRIED, rate("u7", "i1", 5, time=START), {"user": "u1", "item": "i2", "type": "comment"}]
        )
        assert (receipt.duplicates, receipt.ignored, receipt.accepted) == (1, 1, 1)


def test_a_rule_from_a_later_version_is_refused_by_name(recs, redis_server):
    recs.ingest({"user": "amy", "item": "x", "type": "click"})
    redis_server.client.hset(recs.namespace().home.keys.meta, "rule", '{"hum": 1}')
    for call in (recs.verify, recs.rebuild, lambda: recs.user("amy"), lambda: recs.forget("amy")):
        with pytest.raises(StoreError, match=r"cannot read the store's rating rule.*hum"):
            call()
