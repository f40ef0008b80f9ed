"""Rows of separated values: finding the header, and reading the rows below it as columns."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from stream_recs.events import FIELDS

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",\t;|"
_NUMBERS = {"seconds", "duration", "quantity", "value"}
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*")
_MOVIELENS_ROW = re.compile(r"\d+\t\d+\t[0-5](\.\d+)?\t\d+\s*")
_OTHER_NAMES = {
    "userid": "user",
    "itemid": "item",
    "movieid": "item",
    "event": "type",
    "eventtype": "type",
    "timestamp": "time",
    "rating": "value",
}


@dataclass(frozen=True, slots=True)
class Chunk:
    """Some rows of a file, field by field."""

    columns: dict[str, Sequence[object]]
    lines: Sequence[int]  # where each row starts
    rejected: dict[int, str]  # rows that could not be split into fields, by place


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: list[str]
    fields: dict[str, int]  # each field's column
    skipped: int  # lines before the first row

    @property
    def unused(self) -> list[str]:
        return [name for place, name in enumerate(self.names) if name and place not in self.fields.values()]


def field_named(name: str) -> str | None:
    plain = re.sub(r"[\s_-]", "", name).lower()
    return plain if plain in FIELDS else _OTHER_NAMES.get(plain)


def find_layout(head: Sequence[str]) -> Layout:
    """The header is the first line that names a user and an item. MovieLens's `u.data` has none."""
    for number, line in enumerate(head):
        for separator in _SEPARATORS:
            names = [
                name.strip() for name in next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            ]
            named = [field_named(name) for name in names]
            if "user" in named and "item" in named:
                return Layout(separator, names, _columns(names, named), number + 1)
    rows = [line for line in head if line.strip()]
    if sum(bool(_MOVIELENS_ROW.fullmatch(line)) for line in rows) > len(rows) / 2:
        return Layout("\t", (names := ["user", "item", "value", "time"]), _columns(names, names), 0)
    raise ValueError("is not a log that can be read: expected NDJSON, or a header row with `user`, `item` and `type`")


def _columns(names: Sequence[str], named: Sequence[str | None]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for place, field in enumerate(named):
        if field in columns:
            raise ValueError(f"has two columns for the {field}: {names[columns[field]]!r} and {names[place]!r}")
        if field:
            columns[field] = place
    if "type" not in columns and "value" not in columns:
        raise ValueError("has neither a `type` column nor a `rating` column")
    return columns


def read_rows(lines: Iterator[str], layout: Layout, first: int, size: int) -> Iterator[Chunk]:
    """`first` is the number of the first of the `lines`."""
    carried: list[str] = []
    while block := carried + list(islice(lines, size)):
        rows, numbers, broken, used = _split(block, layout.separator, more=len(block) == len(carried) + size)
        unfinished = not block[-1].endswith(("\n", "\r"))
        yield _chunk(rows, [first + number for number in numbers], broken, layout, unfinished)
        first, carried = first + used, block[used:]


def _split(block: list[str], separator: str, *, more: bool) -> tuple[list[list[str]], Sequence[int], set[int], int]:
    """The rows, the line that each starts on, those with broken quotes, and how many lines were used."""

    def reader(start: int) -> "Reader":
        return csv.reader(
            map(block.__getitem__, range(start, len(block))), delimiter=separator, skipinitialspace=True, strict=True
        )

    try:
        if len(rows := list(reader(0))) == len(block):
            return rows, range(len(block)), set(), len(block)
    except csv.Error:
        pass
    rows, numbers, broken, used = [], [], set(), 0
    while used < len(block):
        start, rest = used, reader(used)
        try:
            for row in rest:
                rows.append(row)
                numbers.append(used)
                used = start + rest.line_num
        except csv.Error:
            if more and start + rest.line_num == len(block):
                break  # the field may end in the next block
            # Only this line is at fault: the lines that its quote swallowed are read again.
            broken.add(len(rows))
            rows.append(["?"])
            numbers.append(used)
            used += 1
    return rows, numbers, broken, used


def _chunk(rows: list[list[str]], lines: list[int], broken: set[int], layout: Layout, unfinished: bool) -> Chunk:
    width, user = len(layout.names), layout.fields["user"]
    rejected: dict[int, str] = {}
    if broken or set(map(len, rows)) != {width} or not all(row[user].strip() for row in rows):
        whole: list[list[str]] = []
        kept = []
        for place, row in enumerate(rows):
            if not "".join(row).strip():
                continue
            if place in broken:
                rejected[len(whole)] = "a quoted field is not closed, or has text after its closing quote"
            elif "".join(row[width:]).strip() or (len(row) < width and unfinished and place == len(rows) - 1):
                rejected[len(whole)] = f"the row has {len(row)} fields, where {width} are expected"
            whole.append(row + [""] * (width - len(row)))
            kept.append(lines[place])
        rows, lines = whole, kept
    columns = {field: [row[place] for row in rows] for field, place in layout.fields.items()}
    if layout.separator == ";":
        _read_decimal_commas(columns, rejected)
    return Chunk(dict(columns), lines, rejected)


def _read_decimal_commas(columns: dict[str, list[str]], rejected: dict[int, str]) -> None:
    """Spreadsheets write semicolons where the comma is the decimal mark, and then a point may group thousands."""
    numbers = [field for field in columns if field in _NUMBERS]
    if not any("." in text and not _GROUPED.fullmatch(text) for field in numbers for text in columns[field]):
        for field in numbers:
            for place, text in enumerate(columns[field]):
                if _GROUPED.fullmatch(text):
                    rejected.setdefault(place, f"{field}: {text!r} is ambiguous: save numbers without grouping")
    for field in numbers:
        columns[field] = [text.replace(",", ".") for text in columns[field]]
