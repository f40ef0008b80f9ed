"""Each row counts once, by any route."""

from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs import LogError
from stream_recs.api import times
from stream_recs.api.outcomes import Tally
from stream_recs.store.schema import ledgers
from tests.support.logs import START, pair_table, rate, write_csv
from tests.support.processes import Server, run
from tests.support.sinks import publisher_to

PLAYS = [{"user": f"u{at % 7}", "item": f"i{at % 5}", "type": "play", "time": START + 61 * at} for at in range(300)]
UNDATED = [play | {"time": None} for play in PLAYS]


def held(recs, users=tuple(f"u{at}" for at in range(7))):
    """Plays add up, so one that is lost or doubled shows here."""
    return {(user, entry.item): entry.evidence["plays"] for user in users for entry in recs.user(user).items}


def counted(plays):
    return Counter((play["user"], play["item"]) for play in plays)


@pytest.fixture(params=["replay", "publish"])
def send(request, recs, tmp_path):
    route = recs.replay if request.param == "replay" else publisher_to(recs).publish_file
    return lambda rows, **options: route(write_csv(tmp_path / "sent.csv", rows), **options)


plays = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 11)), min_size=1, max_size=40)
slices = st.tuples(st.sampled_from(["replay", "publish", "kafka", "live"]), st.integers(0, 12), st.integers(0, 12))


@given(plays, st.lists(slices, min_size=1, max_size=6), st.booleans())
@settings(max_examples=25)
def test_any_overlapping_slices_equal_one_replay_of_their_union(
    open_new, shards, tmp_path, monkeypatch, plays, steps, with_ids
):
    monkeypatch.setattr(ledgers, "_MOST_IN_A_PROFILE", 6)
    monkeypatch.setattr(ledgers, "_LEFT_IN_A_PROFILE", 2)
    log = [
        {"user": f"u{user}", "item": f"i{item}", "type": "play", "time": START + 61 * tick, "id": at * with_ids or None}
        for at, (user, item, tick) in enumerate(sorted(plays, key=lambda play: play[2]), 1)
    ]
    sent, came_live = set(), set()
    with open_new(shards=shards) as recs, open_new() as once:
        for route, *ends in steps:
            ticks = {START + 61 * tick for tick in range(*sorted(ends))}
            if route == "live":  # an event comes live only once
                recs.ingest([event for event in log if event["time"] in ticks - came_live])
                came_live |= ticks
            elif rows := [event for event in log if event["time"] in ticks]:
                path = write_csv(tmp_path / "slice.csv", rows)
                sending = recs.replay if route == "replay" else publisher_to(recs, blind=route == "kafka").publish_file
                assert sending(path).rejected == 0
            sent |= ticks
        if union := [event for event in log if event["time"] in sent]:
            once.replay(write_csv(tmp_path / "union.csv", union))
        assert held(recs) == held(once) == counted(union)
        assert pair_table(recs) == pair_table(once) and recs.stats().events == len(union)


def test_a_row_inserted_in_the_middle(recs, send, tmp_path):
    recs.replay(write_csv(tmp_path / "a.csv", PLAYS))
    edited = [*PLAYS[:150], PLAYS[149] | {"item": "new"}, *PLAYS[150:]]
    assert send(edited) == Tally(accepted=1, duplicates=300)
    assert held(recs) == counted(edited)


def test_the_nightly_export_of_the_last_days(recs, send):
    assert send(PLAYS[:200]) == Tally(accepted=200)
    assert send(PLAYS[100:]) == Tally(accepted=100, duplicates=100)
    assert held(recs) == counted(PLAYS)


def test_the_same_export_with_another_column(recs, send):
    send(PLAYS)
    assert send([play | {"duration": 200} for play in PLAYS]) == Tally(duplicates=300)


def test_undated_rows_in_another_order(recs, send):
    send(UNDATED)
    assert send(sorted(UNDATED, key=lambda play: play["item"])) == Tally(duplicates=300)
    assert held(recs) == counted(PLAYS)


def test_a_file_after_its_events_came_live_and_before(recs, send):
    recs.ingest(PLAYS[:200])
    assert send(PLAYS) == Tally(accepted=100, duplicates=200)
    assert recs.ingest(PLAYS[200:]).duplicates == 100
    assert held(recs) == counted(PLAYS)


def test_identical_rows_are_real_repeats(recs, send):
    assert send([PLAYS[0]] * 2) == Tally(accepted=2)
    assert send([PLAYS[0]] * 3) == Tally(accepted=1, duplicates=2)


def test_rows_with_different_ids_are_never_the_same(recs, send):
    assert send([PLAYS[0] | {"id": "a"}]).accepted == send([PLAYS[0] | {"id": "b"}]).accepted == 1


def test_an_id_tells_a_row_for_longer_than_a_retry_is_safe(recs, send, monkeypatch):
    rows = [play | {"id": at} for at, play in enumerate(PLAYS, 1)]
    send(rows)
    later = times.now() + 30 * times.DAY
    monkeypatch.setattr(times, "now", lambda: later)
    assert send(rows[::-1]) == Tally(duplicates=300)


def test_a_corrected_rating_goes_in(recs, send):
    send([rate("amy", "a", 2, time=START), rate("amy", "b", 2, time=START + 1)])
    assert send([rate("amy", "a", 5, time=START), rate("amy", "b", 2, time=START + 1)]).accepted == 1
    assert {entry.item: entry.rating for entry in recs.user("amy").items} == {"a": 5, "b": 2}


def test_a_guests_rows_are_known_after_a_merge(shards, recs, send):
    send(PLAYS)
    recs.merge("u0", "u1")
    assert send(PLAYS[::-1]) == Tally(duplicates=300)


def test_a_backup_knows_its_rows(recs, open_new, tmp_path):
    recs.replay(path := write_csv(tmp_path / "a.csv", [play | {"user": "u0"} for play in PLAYS * 3]))
    recs.backup("copy")
    with open_new(shards=2) as restored:
        restored.restore("copy")
        assert restored.replay(path) == Tally(duplicates=900)


def day_of(play):
    return play | {"time": datetime.fromtimestamp(play["time"], UTC).date().isoformat()}


@pytest.mark.parametrize(
    ("first", "second", "way_out"),
    [
        (PLAYS, UNDATED, "only times can tell.*--as-new"),
        (UNDATED, PLAYS, "only times can tell.*--as-new"),
        (UNDATED[:200], UNDATED[101:], "only times can tell.*--as-new"),
        (PLAYS, list(map(day_of, PLAYS)), "another precision.*--since .*--as-new"),
        ([play | {"time": play["time"] + 0.25} for play in PLAYS], PLAYS, "another precision.*--since .*--as-new"),
    ],
)
def test_where_it_cannot_be_told_the_whole_file_is_refused(recs, send, first, second, way_out):
    send(first)
    with pytest.raises(LogError, match=way_out):
        send([*second, second[-1] | {"user": "newcomer"}])
    assert recs.stats().events == len(first)
    assert send(second, as_new=True).accepted == len(second)


def test_undated_rows_of_other_users_and_items_go_in(recs, send):
    send(UNDATED)
    assert send([play | {"item": "other"} for play in UNDATED]) == Tally(accepted=300)


def test_the_same_file_under_another_mapping_is_refused(recs, send):
    send(PLAYS)
    with pytest.raises(LogError, match="another mapping"):
        send(PLAYS, mapping={"user": "item", "item": "user"})


def test_through_a_server_and_no_client_can_pose_as_a_file(store, recs, tmp_path):
    with Server(**store, api_key="all", events_key="events") as server:
        public = {"Authorization": "Bearer events"}
        posing = PLAYS[0] | {"user": "amy", "_log_key": "k", "_log_row": 1, "ordinal": 1, "file": {}}
        assert [server.post(posing, public)[1]["accepted"] for _ in range(2)] == [1, 1]
        assert server.call("POST", "/v1/rows?file={}", [posing], public)[0] == 403

        assert server.post(PLAYS[:200], public)[1]["accepted"] == 200
        done = run("publish", write_csv(tmp_path / "a.csv", PLAYS), "--url", server.url, api_key="all")
        assert done.stdout == "100 accepted, 200 duplicates, 0 ignored, 0 rejected\n"
        refused = run("publish", write_csv(tmp_path / "b.csv", UNDATED), "--url", server.url, api_key="all")
        assert (refused.returncode, "--as-new" in refused.stderr) == (1, True)
    assert held(recs) == counted(PLAYS)
