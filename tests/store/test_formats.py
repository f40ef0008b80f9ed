"""What users stored with a release opens, whole, in this version."""

import json
import shutil
from contextlib import ExitStack

import msgspec
import pytest

from stream_recs import LogError, Recommender, StoreError
from stream_recs.api import times
from stream_recs.api.outcomes import Tally
from stream_recs.store.schema.blends import unpack_blend
from tests.support.logs import FIXTURES, START, rate, simulated, without_ids, write_csv
from tests.support.processes import RedisServer
from tests.support.sinks import publisher_to

FORMATS, EMBEDDED = sorted(FIXTURES.glob("format-*")), FIXTURES / "format-1-embedded"
RETRIED = rate("guest", "i1", 5, time=START, id="e-1")


def answers(recs):
    users = [f"u{number}" for number in range(8)] + ["guest", "é/amy"]
    found = {
        "stats": msgspec.structs.replace(recs.stats(), durable=None),
        "users": [recs.export(user) for user in users],
        "lists": [without_ids(recs.recommend(user, strategy="slope-one", include_seen=True)) for user in users],
        "filtered": without_ids(recs.recommend(strategy="popular", category="odd", max_age="1000y")),
    }
    return msgspec.json.decode(msgspec.json.encode(found))


@pytest.fixture(params=["store", "backup"])
def released(request, tmp_path, monkeypatch):
    """Opens a folder of fixtures. Gives a recommender, and the answers that the release gave."""

    def opened(folder):
        expected = json.loads((folder / "answers.json").read_text())
        monkeypatch.setattr(times, "now", lambda: expected["made"])  # event ids are remembered for a week
        if request.param == "store" and (folder / "store.zip").exists():
            shutil.unpack_archive(folder / "store.zip", tmp_path / "store")
            return stack.enter_context(Recommender.open(data=tmp_path / "store")), expected
        if request.param == "store":
            shutil.copy(folder / "dump.rdb", tmp_path)
        recs = stack.enter_context(Recommender.open(redis=stack.enter_context(RedisServer(tmp_path)).url))
        if request.param == "backup":
            recs.restore(folder / "backup.zip")
        return recs, expected

    with ExitStack() as stack:
        yield opened


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_it_opens_whole(folder, released):
    recs, expected = released(folder)
    assert answers(recs) == expected["answers"] and recs.verify().ok
    assert recs.replay(folder / "log.csv").duplicates == 150
    receipt = recs.ingest([RETRIED, rate("u7", "i1", 5, time=START), {"user": "u1", "item": "i2", "type": "comment"}])
    assert (receipt.duplicates, receipt.ignored, receipt.accepted) == (1, 1, 1)
    assert recs.replay(folder / "log.csv").duplicates == 150 and recs.verify().ok


def test_the_files_that_format_1_applied_still_count_once(released, tmp_path):
    recs, _ = released(EMBEDDED)
    assert recs.replay(EMBEDDED / "undated.csv") == Tally(duplicates=40)
    assert recs.replay(EMBEDDED / "interrupted.csv") == Tally(accepted=60, duplicates=200)
    assert recs.replay(EMBEDDED / "interrupted.csv") == Tally(duplicates=260)

    header, _, *rows = (EMBEDDED / "log.csv").read_text().splitlines(keepends=True)
    (tmp_path / "edited.csv").write_text("".join([header, *rows]))
    for path in (EMBEDDED / "published.csv", tmp_path / "edited.csv"):
        for send in (recs.replay, publisher_to(recs).publish_file):
            with pytest.raises(LogError, match=r"version 0\.1.*--since"):
                send(path)
    assert recs.stats().events == 572 + 60

    later = write_csv(
        tmp_path / "later.csv", [event | {"time": times.now() + times.HOUR} for event in simulated(50, 7)]
    )
    assert (recs.replay(later).accepted, recs.replay(later).accepted) == (50, 0)


@pytest.mark.parametrize("spelling", ["7.0", '"=""7"""'])
def test_old_rows_whose_ids_now_read_otherwise_are_refused(released, tmp_path, spelling):
    recs, _ = released(EMBEDDED)
    (path := tmp_path / "frame.csv").write_text(f"user,item,type,time\n{spelling},i1,click,{START}\n")
    for _ in ("before the migration", "after it"):
        for send in (recs.replay, publisher_to(recs).publish_file):
            with pytest.raises(LogError, match=r"version 0\.1.*other ids.*--since"):
                send(path)
        recs.ingest([rate("u7", "i1", 5)])
    assert recs.replay(path, as_new=True).accepted == 1 and recs.user("7").items


def test_the_learned_weights_get_their_names(released):
    recs, expected = released(EMBEDDED)
    (view := recs.reader().view).refresh()
    (weights,) = view.learned_weights()
    assert weights.values.tolist() == expected["weights"]
    assert weights.signals[:3] + weights.signals[-2:] == ("together", "taste", "near", "fans", "new")
    assert unpack_blend(view.state.weights, view.home.packed_precision()).precision.trace() > 8 * weights.values.size


def test_a_migration_that_is_cut_short_loses_nothing(released, tmp_path):
    """A profile is migrated in the commit that next writes it, so any moment has some profiles of each format."""
    recs, expected = released(EMBEDDED)
    shard_writer = recs.writer().shard_writers[0]
    for key in shard_writer.shard.profile_keys():
        with shard_writer.transaction() as transaction:
            transaction.commit(transaction.load([key]).profiles)
        assert answers(recs) == expected["answers"]
    assert recs.verify().ok and recs.replay(EMBEDDED / "log.csv").duplicates == 150
    with pytest.raises(LogError, match=r"version 0\.1"):
        recs.replay(EMBEDDED / "published.csv")


def test_a_rule_from_a_later_version_is_refused_by_name(recs, redis_server):
    recs.ingest({"user": "amy", "item": "x", "type": "click"})
    redis_server.client.hset(recs.namespace().home.keys.meta, "rule", '{"hum": 1}')
    for call in (recs.verify, recs.rebuild, lambda: recs.user("amy"), lambda: recs.forget("amy")):
        with pytest.raises(StoreError, match=r"cannot read the store's rating rule.*hum"):
            call()


def test_the_table_of_users_by_day_is_filled_from_the_old_profiles(released):
    recs, expected = released(EMBEDDED)
    counted = recs.recommend(strategy="popular", counting="save", n=100)
    assert counted.items and recs.verify().ok and answers(recs) == expected["answers"]
    recs.rebuild()
    assert recs.recommend(strategy="popular", counting="save", n=100) == counted
