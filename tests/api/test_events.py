import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.api import times
from stream_recs.api.events import FIELDS, TYPES, check_records
from stream_recs.api.replies import Receipt
from stream_recs.write import screening

GOOD = {"user": "amy", "item": "x", "type": "click"}
MOMENT = 1_777_666_500  # 2026-05-01T20:15:00Z


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"user": None}, "user: is missing"),
        ({"user": "  "}, "user: is empty"),
        ({"user": True}, "user: True must be text or a whole number"),
        ({"user": 1.5}, "must be text or a whole number"),
        ({"item": ["a"]}, "item: ['a'] must be text"),
        ({"item": "x" * 257}, "is longer than 256 characters"),
        ({"item": "\ud800"}, "is not valid Unicode"),
        ({"type": "teleport"}, "type: 'teleport' is unknown; the types are click, play"),
        ({"type": None}, "type: is missing"),
        ({"type": "rate"}, "value: is missing"),
        ({"type": "rate", "value": 5.01}, "value: 5.01 must be from 0 to 5"),
        ({"type": "rate", "value": math.inf}, "value: inf is not a finite number"),
        ({"type": "rate", "value": True}, "value: True is not a number"),
        ({"seconds": -1}, "seconds: -1 must not be negative"),
        ({"duration": "long"}, "duration: 'long' is not a number"),
        ({"quantity": 0}, "quantity: 0 must be more than 0"),
        ({"quantity": 10**400}, "is not a number"),
        ({"gift": "perhaps"}, "gift: 'perhaps' must be true or false"),
        ({"time": "01/02/2024"}, "time: '01/02/2024' is not ISO 8601"),
        ({"time": math.inf}, "time: inf is not"),
        ({"time": -5}, "time: -5 is not"),
        ({"time": "9999-01-01"}, "is more than a day in the future"),
        ({"id": {}}, "id: {} must be text"),
    ],
)
def test_a_bad_event_is_rejected_by_field_and_cause(change, cause):
    checked = check_records([GOOD, GOOD | change, GOOD], TYPES)
    assert checked.indexes.tolist() == [0, 2]
    assert cause in checked.rejected[1]


@pytest.mark.parametrize(
    "time",
    [
        "2026-05-01T20:15:00Z",
        "2026-05-01t20:15:00z",
        "2026-05-01 20:15",
        "2026-05-01T22:15:00.000+02:00",
        "20260501T201500Z",
        *(MOMENT * 1000**power for power in range(4)),
        float(MOMENT),
        f" {MOMENT} ",
        f"{MOMENT}.0",
        datetime(2026, 5, 1, 20, 15, tzinfo=UTC),
        np.datetime64("2026-05-01T20:15:00.000000000"),
        np.int64(MOMENT),
    ],
)
def test_spellings_of_one_time(time):
    assert check_records([GOOD | {"time": time}], TYPES).events.time.tolist() == [MOMENT * 10**6]


def test_a_clock_may_be_hours_ahead():
    assert not check_records([GOOD | {"time": datetime.now(UTC) + timedelta(hours=23)}], TYPES).rejected


junk = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@given(
    st.lists(st.dictionaries(st.sampled_from(list(FIELDS)), junk, max_size=2).map(lambda change: GOOD | change) | junk)
)
def test_any_record_is_stored_or_rejected(recs, records):
    receipt = recs.ingest(records)
    assert receipt.accepted + receipt.duplicates + len(receipt.rejected) == len(records)


def test_ids_are_text(recs):
    odd = "/:%{a} *? 日本\n."
    recs.ingest(
        {"user": user, "item": item, "type": "Click"} for user, item in [(42, 1), ("42", odd), ("042", 3), (odd, 4)]
    )
    assert {entry.item for entry in recs.user("42").items} == {"1", odd}
    assert [entry.item for entry in recs.user(odd).items] == ["4"]
    assert recs.verify().users == 3


def test_a_live_event_takes_its_time_of_arrival(recs):
    before = times.now()
    recs.ingest([GOOD, GOOD | {"item": "y", "time": 0}])
    assert all(before <= times.read_time(entry.evidence["last"]) <= times.now() for entry in recs.user("amy").items)


def test_an_id_makes_a_retry_safe_for_a_week(recs, monkeypatch):
    order = GOOD | {"type": "play", "id": 17}
    others = [order | {"item": "y"}, order | {"user": "ben"}, order | {"type": "save"}, order | {"id": 18}]
    assert recs.ingest([order, order | {"id": "17"}, *others]) == Receipt(5, 1, 0, [])
    start = times.now()
    monkeypatch.setattr(times, "now", lambda: start + 6 * times.DAY)
    assert recs.ingest([order, *others]) == Receipt(0, 5, 0, [])
    monkeypatch.setattr(times, "now", lambda: start + 8 * times.DAY)
    assert recs.ingest(order).accepted == 1


def test_stats_count_each_outcome(recs):
    recs.ingest([GOOD | {"id": 1}, GOOD | {"id": 1}, {}, GOOD | {"item": "y", "type": "refund"}])
    recs.ingest([{}])
    stats = recs.stats()
    assert (stats.events, stats.duplicates, stats.rejected, stats.users, stats.items, stats.ratings) == (
        2,
        1,
        2,
        1,
        2,
        1,
    )


def test_a_full_profile_refuses_more(recs, monkeypatch):
    monkeypatch.setattr(screening, "MAX_PROFILE_RECORDS", 3)
    recs.ingest(GOOD | {"item": item} for item in "abc")
    receipt = recs.ingest([GOOD | {"user": "ben"}, GOOD])
    assert (receipt.accepted, receipt.rejected[0].index, receipt.rejected[0].error) == (1, 1, screening.PROFILE_FULL)
