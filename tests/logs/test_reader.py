import gzip
import json

import pytest

from stream_recs.errors import LogError
from stream_recs.events import TYPES
from stream_recs.logs import reader
from stream_recs.logs.identity import fingerprints
from stream_recs.logs.reader import read_log

CLEAN = "user,item,type,time,value\n007,a b,rate,1700000000,4.5\nben,é,click,1700000060,\n"
RECORDS = [
    {"user": "007", "item": "a b", "type": "rate", "time": "2023-11-14T22:13:20Z", "value": 4.5},
    {"user": "ben", "item": "é", "type": "click", "time": 1700000060000, "page": {"x": 1}},
]


@pytest.fixture
def read(tmp_path):
    def from_content(content):
        (path := tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, TYPES)

    return from_content


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace("4.5", "4,5"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("60,", "60"),
        CLEAN.replace("rate", ""),
        CLEAN.replace("a b", '"a b"').replace("user", '"user"'),
        CLEAN.replace("user,item,type,time,value", "User ID,ITEM_ID,Event,timestamp,Rating"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "Events, May 2026\n\n" + CLEAN,
        gzip.compress(CLEAN.encode()),
        "\n\n".join(map(json.dumps, RECORDS)),
        "\n".join(map(json.dumps, RECORDS)).replace('"type": "rate", ', "").replace("value", "rating"),
    ],
)
def test_files_as_people_save_them(read, variant):
    clean, log = read(CLEAN), read(variant)
    assert clean.events.user.tolist() == ["007", "ben"]
    assert log.bad_rows == []
    assert fingerprints(log.events).tolist() == fingerprints(clean.events).tolist()


def test_movielens_has_no_header(read):
    events = read("1\t20\t3\t881250000\n2\t30\t5\t891710000\n").events
    assert (events.item.tolist(), events.type[0], events.value.tolist()) == (["20", "30"], "rate", [3, 5])


@pytest.mark.parametrize("lines_per_chunk", [1, 2, 3, 1000])
def test_bad_rows_have_their_lines_and_spare_their_neighbours(read, monkeypatch, lines_per_chunk):
    monkeypatch.setattr(reader, "_LINES_PER_CHUNK", lines_per_chunk)
    log = read(
        'Title\nuser,item,type\n\na,"x\ny",click\n,x,click\nb,"open,click\nc,x,click\nd,x,click,7\ne,"x",click\nf,x'
    )
    assert log.events.user.tolist() == ["a", "c", "e"]
    assert [(bad.line, bad.cause[:20]) for bad in log.bad_rows] == [
        (6, "user: is empty"),
        (7, "a quoted field is no"),
        (9, "the row has 4 fields"),
        (11, "the row has 2 fields"),
    ]


def test_a_point_that_may_group_thousands_is_not_guessed_at(read):
    rows = "user;item;type;quantity\na;x;play;1.200\n"
    assert "'1.200' is ambiguous" in read(rows + "b;x;play;2,5\n").bad_rows[0].cause
    assert read(rows + "b;x;play;2.5\n").events.quantity.tolist() == [1.2, 2.5]


def test_bad_json_lines(read):
    good = json.dumps(RECORDS[0])
    log = read("\n".join([good, "{broken", "", "[1]", '{"a":' * 100_000, good, ""]))
    assert len(log.events) == 2
    assert [bad.line for bad in log.bad_rows] == [2, 4, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("user,item,type\n\n", "is empty"),
        ("Dear diary,\nnothing happened.\n", "is not a log"),
        (json.dumps(RECORDS, indent=1), "is not a log"),
        ("user,item\namy,x\n", "neither a `type` column nor a `rating`"),
        ("user,user_id,item,type\n", "two columns for the user: 'user' and 'user_id'"),
        (CLEAN.encode("latin-1"), "is not UTF-8"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-10], "is truncated"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "is damaged"),
        pytest.param("x" * 2_000_000, "has a line of more than", id="long"),
    ],
)
def test_a_file_that_cannot_be_read(read, content, cause):
    with pytest.raises(LogError, match=f"log: .*{cause}"):
        read(content)


def test_a_line_that_is_still_being_written_is_left(tmp_path, monkeypatch):
    (path := tmp_path / "log").write_text(CLEAN + "amy,x,rate,1700000000,4")

    def meanwhile(_):
        with path.open("a") as file:
            file.write(".5\n")

    monkeypatch.setattr(reader.time, "sleep", meanwhile)
    assert read_log(path, TYPES).rows == 2
    assert read_log(path, TYPES).events.value[-1] == 4.5
