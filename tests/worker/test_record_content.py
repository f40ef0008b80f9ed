"""Whatever a record holds, its events are applied, skipped or rejected, and the worker goes on."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.api.events import FIELDS, TYPES, LogFile
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.files.mapping.translator import Translator
from stream_recs.kafka.positions import Extent
from stream_recs.kafka.producer import FILE_HEADER, NATIVE
from stream_recs.worker.choices import Choices
from stream_recs.worker.intake import Fetch, Intake
from tests.support.logs import rate

FRAME = b"\0\0\0\1\x7b"
GOOD = json.dumps(rate("amy", "x", 4)).encode()
MAPPINGS = [{}, {"each": "lines"}, {"each": "lines.lines", "user": "user.0", "item": "item+id", "rating_scale": "1-10"}]
ODD = [1e308, -1e308, 5e-324, 2**63, 2**64, 10**400, -1, 0, 3, "\ud800", "\0", "²", "9" * 5000, "1e999", "0001-01-01"]
FILE = msgspec.json.encode(LogFile("1", 2, False, False, "2", ("3",), "4", "5"))
HEADERS = [(), [NATIVE], [NATIVE, (FILE_HEADER, FILE)], [NATIVE, (FILE_HEADER, b"{")]]

leaves = st.sampled_from(ODD) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
keys = st.sampled_from([*FIELDS, "ordinal", "lines", "USER", "rating", "event", "properties", "items", "\ud800", ""])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))
events = st.builds(
    lambda kind, changes: {"user": "amy", "item": "x", "type": kind, "value": 3} | changes,
    st.sampled_from(list(TYPES)),
    st.dictionaries(keys, st.sampled_from(ODD) | values, max_size=3),
)
texts = (events | st.lists(events, max_size=4) | values).map(lambda value: json.dumps(value).encode())
contents = st.one_of(texts, texts.map(FRAME.__add__), st.lists(texts).map(b"\n".join), st.binary(), st.none())


def consume(recs, contents, headers=(), **mapping):
    """Applies one record for each content, and returns what goes to the topic of rejects."""
    rejections = []
    rejects = SimpleNamespace(
        send=lambda unpacked, causes: rejections.extend(map(unpacked.rejection, causes, causes.values()))
    )
    intake = Intake(recs.writer(), "events", rejects, Choices(read_options(MappingOptions, mapping)))
    records = [
        SimpleNamespace(topic="events", partition=0, offset=offset, timestamp=1, headers=headers, value=value)
        for offset, value in enumerate(contents)
    ]
    intake.starts({0: Extent(0, len(records))}, intake.positions([0]), [0])
    intake.apply([Fetch(0, 0, len(records), records)])
    assert intake.applied == {0: len(records)}
    assert all(len(value) < 256 << 10 for *_, value in rejections)
    return [json.loads(value) for *_, value in rejections]


@given(st.lists(contents, min_size=1, max_size=12), st.sampled_from(HEADERS), st.sampled_from(MAPPINGS))
def test_no_content_ends_a_worker(open_new, contents, headers, mapping):
    with open_new() as recs:
        rejections = consume(recs, contents, headers, **mapping)
        assert len(rejections) == recs.stats().rejected


@pytest.mark.parametrize("headers", HEADERS[:2], ids=["mapped", "native"])
def test_no_odd_value_in_any_field_of_any_type_ends_a_worker(recs, headers):
    usual = {"user": "amy", "item": "x", "value": 3, "seconds": 40, "price": 2}
    odd = [usual | {"type": kind, field: value} for kind in TYPES for field in FIELDS for value in ODD]
    rejections = consume(recs, [json.dumps(event).encode() for event in odd], headers)
    assert 0 < len(rejections) == recs.stats().rejected < len(odd)
    assert recs.recommend("ben", explain=True).items


def test_json_at_any_depth(recs):
    depths = [63, 64, *range(850, 1050), 100_000]
    nested = [GOOD[:-1] + b', "extra": %s}' % (b"[" * depth + b"]" * depth) for depth in depths]
    rejections = consume(recs, nested)
    assert {one["error"] for one in rejections} == {"JSON nested too deeply: the limit is 64 levels"}
    assert (recs.stats().events, len(rejections)) == (1, len(depths) - 1)


def test_a_list_cannot_multiply_a_record_without_bound(recs):
    order = {"user": "amy", "type": "purchase", "lines": [{"item": at} for at in range(2000)]}
    wide = order | {f"key{at}": 0 for at in range(2000)}
    (rejection,) = consume(recs, [json.dumps(one).encode() for one in (wide, order)], each="lines")
    assert "would repeat more than 16 MiB" in rejection["error"]
    assert recs.stats().events == 2000


def test_known_sources_need_no_mapping(recs):
    ga4 = {"user_pseudo_id": "1.2", "event_name": "purchase", "event_timestamp": 1_700_000_000_000_000}
    segment = {"type": "track", "userId": "amy", "messageId": "m", "event": "Order Completed"}
    records = [
        ga4 | {"items": [{"item_id": "a"}, {"item_id": "b"}]},
        ga4 | {"event_name": "session_start", "items": []},
        segment | {"properties": {"products": [{"product_id": "a"}, {"product_id": "c"}]}},
        {"FeedbackType": "star", "UserId": "ben", "ItemId": "d", "Timestamp": "2024-03-01T10:00:00Z"},
    ]
    assert consume(recs, [json.dumps(record).encode() for record in records]) == []
    found = [sorted(entry.item for entry in recs.user(user).items) for user in ("1.2", "amy", "ben")]
    assert found == [["a", "b"], ["a", "c"], ["d"]]


def test_a_rejection_fits_in_a_record(recs):
    (rejection,) = consume(recs, [json.dumps({"user" + "_" * 400_000: 1, "USER" + "_" * 400_000: 2}).encode()])
    assert "two columns" in rejection["error"]


def test_an_event_that_breaks_a_check_is_rejected_alone(recs, monkeypatch):
    read = Translator.records
    monkeypatch.setattr(Translator, "records", lambda self, some: 1 / 0 if {"odd": 1} in some else read(self, some))
    (rejection,) = consume(recs, [GOOD, GOOD, GOOD, b'{"odd": 1}', GOOD])
    assert (rejection["offset"], recs.stats().events) == (3, 4)
    assert "ZeroDivisionError" in rejection["error"]


def test_a_schema_registrys_framing(recs):
    avro, protobuf, cut = consume(recs, [FRAME + GOOD, FRAME + b"\6amy\2x", FRAME + b"\0\n\3amy", FRAME + GOOD[:-1]])
    assert recs.stats().events == 1
    assert "Avro, Protobuf" in avro["error"] == protobuf["error"]
    assert cut["error"].startswith("not valid JSON")


@pytest.mark.parametrize(("good", "warnings"), [(2, 1), (50, 0)])
def test_the_log_says_when_nearly_all_is_rejected(recs, caplog, good, warnings):
    consume(recs, [GOOD] * good + [json.dumps(rate("amy", "x", "secret")).encode()] * 50)
    assert caplog.text.count("nearly all events are rejected, 50 of the last 52 (most often: value)") == warnings
    assert len(caplog.records) == warnings
    assert "secret" not in caplog.text
