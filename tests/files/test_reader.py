import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_recs.api.errors import LogError
from stream_recs.api.events import TYPES
from stream_recs.files.formats import files
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher
from tests.support.logs import causes_of, events_of

CLEAN = "user,item,type,time,value\n007,a b,rate,1700000000,4.5\nben,é,click,1700000060,\n"
RECORDS = [
    {"user": "007", "item": "a b", "type": "rate", "time": "2023-11-14T22:13:20Z", "value": 4.5},
    {"user": "ben", "item": "é", "type": "click", "time": 1700000060000, "page": {"x": 1}},
]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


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
        "sep=;\n" + CLEAN.replace(",", ";"),
        "User and item report\n" + CLEAN,
        CLEAN.replace(",", "::"),
        CLEAN.replace("a b", '"a b"').replace(",", " "),
        CLEAN.replace("a b", '"a b"').replace(",", " , "),
        CLEAN.replace("4.5", '"4,5"'),
        CLEAN.replace("60,", "60,NULL"),
        CLEAN.replace("click", "VIEW"),
        CLEAN.replace("1700000000", "14.11.2023 22:13:20").replace("1700000060", "14.11.2023 22:14:20"),
        gzip.compress(CLEAN.encode()),
        gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
        pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        json.dumps(RECORDS),
        "\ufeff" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]\n",
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
        parquet(
            user=["007", "ben"],
            item=pa.array(["a b", "é"]).dictionary_encode(),
            type=["rate", "click"],
            time=pa.array([1700000000 * 10**9, 1700000060 * 10**9], pa.timestamp("ns", "Asia/Tokyo")),
            value=[4.5, float("nan")],
            blob=[b"\xff", None],
        ),
        "\n\n".join(map(json.dumps, RECORDS)),
        "\n".join(map(json.dumps, RECORDS)).replace('"type": "rate", ', "").replace("value", "rating"),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them(read, variant):
    clean, log = read(CLEAN), read(variant)
    assert clean.events.user.tolist() == ["007", "ben"]
    assert causes_of(log) == []
    assert events_of(log) == events_of(clean)


def test_movielens_has_no_header(read):
    events = read("1\t20\t3\t881250000\n2\t30\t5\t891710000\n").events
    assert (events.item.tolist(), events.type[0], events.value.tolist()) == (["20", "30"], "rate", [3, 5])


@pytest.mark.parametrize("block", [1, 20, 1000])
def test_bad_rows_have_their_lines_and_spare_their_neighbours(read, monkeypatch, block):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", block)
    log = read(
        'Title\nuser,item,type\n\na,"x\ny",click\n,x,click\nb,"open,click\nc,x,click\nd,x,click,7\ne,"x",click\nf,x'
    )
    assert log.events.user.tolist() == ["a", "c", "e"]
    assert [(line, cause[:20]) for line, cause in causes_of(log)] == [
        (6, "user: is empty"),
        (7, "a quoted field is no"),
        (9, "the row has 4 fields"),
        (11, "the row has 2 fields"),
    ]


cells = st.text(st.sampled_from('ab ,;"\n0é'), max_size=4).map(lambda text: f"x{text}y")


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([1, 30, 1000]),
    st.booleans(),
)
def test_whatever_a_csv_writer_writes_is_read_back_with_its_lines(read, monkeypatch, rows, separator, block, quote_all):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", block)
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerow(["user", "item"])
    for row in rows:
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    log = read(text.getvalue(), type="click")
    assert (list(zip(log.events.user, log.events.item, strict=True)), log.lines.tolist()) == (rows, lines)


def test_ids_stay_text(read):
    big = -8845298781299428018
    for content in (
        f"user,item,type\n0042,{big},click\n",
        json.dumps({"user": "0042", "item": big, "type": "click"}),
        parquet(user=["0042"], item=[big], type=["click"]),
    ):
        assert events_of(read(content)) == [{"user": "0042", "item": str(big), "type": "click"}]
    assert "rounded by a spreadsheet" in causes_of(read("user,item,type\n-8.8453E+18,a,click\n"))[0][1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_when_it_is_named(read, encoding):
    assert events_of(read(CLEAN.encode(encoding), encoding=encoding)) == events_of(read(CLEAN))


def test_a_long_json_array_on_one_line(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 100)
    assert events_of(read(json.dumps(RECORDS * 20))) == events_of(read(CLEAN)) * 20


def test_bad_json_lines(read):
    good = json.dumps(RECORDS[0])
    log = read("\n".join([good, "{broken", "", "[1]", '{"a":' * 100_000, good, ""]))
    assert len(log.events) == 2
    assert [line for line, _ in causes_of(log)] == [2, 4, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("user,item,type\n\n", "is empty"),
        (
            "Dear diary,\nnothing happened.\n",
            "has no column that is known for the user or the item: pass --user COLUMN",
        ),
        (json.dumps(RECORDS, indent=1)[:-1], "is truncated"),
        (json.dumps(RECORDS, indent=1).replace("4.5", "oops"), "is not valid JSON at line 7"),
        ("// exported\n" + json.dumps(RECORDS, indent=1), "is not valid JSON at line 1"),
        (b"PK\x03\x04 a workbook", "save the sheet as CSV"),
        (parquet(user=["a"])[:-9], "is truncated"),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-5], "is truncated"),
        (CLEAN.encode("utf-16-le").replace(b"\xe9", b"e"), "--encoding"),
        ("user,item\namy,x\n", "for the type or a rating: pass --type"),
        ("user,user_id,item,type\n1,2,3,4", "two columns for the user: 'user' and 'user_id'"),
        (CLEAN.encode("latin-1"), "is not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-10], "is truncated"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "is damaged"),
        (b"x" * (70 << 20), "has a line of more than"),
    ],
    ids=lambda _: "",
)
def test_a_file_that_cannot_be_read(read, content, cause):
    with pytest.raises(LogError, match=f"log: .*{cause}"):
        read(content)


def test_a_line_that_is_still_being_written_is_left(tmp_path, monkeypatch):
    (path := tmp_path / "log").write_text(CLEAN + "amy,x,rate,1700000000,4")

    def meanwhile(_):
        with path.open("a") as file:
            file.write(".5\n")

    monkeypatch.setattr(files.time, "sleep", meanwhile)
    first, second = read_logs([path, path], TYPES, Reading(), Watcher())
    assert (first.rows, second.events.value[-1]) == (2, 4.5)
