"""Separated values. Arrow reads a regular block; one with an odd row is read line by line, to blame only that line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from stream_recs.files.formats.blocks import TableBlock
from stream_recs.files.formats.layout import REJECT_COLUMNS, Layout

_BROKEN = "a quoted field is not closed, or has text after its closing quote"
_UNDECODED = re.compile("[\udc80-\udcff]")  # a pipe lets such bytes through
FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet would run a cell that starts like this, so a rejects file puts ' before it


class _Parsed(NamedTuple):
    block: TableBlock
    lines_used: int
    rest: str  # the lines of a row whose quoted field is still open


class _Split(NamedTuple):
    rows: list[list[str]]
    starts: list[int]  # the index of the line that each row starts on
    broken: set[int]  # the indexes of the rows with broken quotes
    lines_used: int


def table_blocks(texts: Iterable[str], layout: Layout, *, live: bool = False) -> Iterator[TableBlock]:
    """Reads texts of whole lines as rows. A quoted field may go on into the next text, unless they are `live`."""
    first = 1
    skipping = layout.skipped
    carried = ""
    for text in texts:
        while skipping and text:
            text = text.partition("\n")[2]
            first += 1
            skipping -= 1
        text = carried + layout.delimited(text)
        if text:
            parsed = _parse(text, first, layout, more=not live)
            first += parsed.lines_used
            carried = parsed.rest
            yield parsed.block
    if carried:
        yield _parse(carried, first, layout, more=False).block


def _parse(text: str, first: int, layout: Layout, *, more: bool) -> _Parsed:
    """Parses a text that starts on line `first`. `more` says whether another text may follow it."""
    table = _regular(text, layout)
    if table is not None:
        block = TableBlock(table, range(first, first + len(table)))
        used = len(table)
        rest = ""
    else:
        lines = io.StringIO(text, newline="\n").readlines()
        split = _split(lines, layout.delimiter, more=more)
        used = split.lines_used
        cut = not text.endswith("\n") and used == len(lines)
        block = _padded(split, first, layout, cut=cut)
        rest = "".join(lines[used:])
    table = block.table
    if layout.of_rejects:
        columns = [
            pc.replace_substring_regex(one, f"^'({FORMULA})", r"\1") for one in table.columns[len(REJECT_COLUMNS) :]
        ]
        table = pa.table(columns, layout.names[len(REJECT_COLUMNS) :])
    block = replace(block, table=table, separator=layout.separator, of_rejects=layout.of_rejects)
    return _Parsed(block, used, rest)


def _regular(text: str, layout: Layout) -> pa.Table | None:
    """The table, if each line is one full row that any parser would split alike."""
    mark = re.escape(layout.delimiter)
    names = [str(index) for index in range(len(layout.names))]
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"{mark}\n]*)'
    try:
        if '"' in text and not pc.match_substring_regex(text, rf"\A(?:{cell}(?:{mark}{cell})*(?:\n|\z))*\z").as_py():
            return None
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(use_threads=False, column_names=names, block_size=1 << 30),
            arrow_csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except (pa.ArrowInvalid, UnicodeError):
        return None
    blank = table
    for name in names:
        blank = blank.filter(pc.equal(pc.utf8_trim_whitespace(blank[name]), ""))
        if not len(blank):
            return table.rename_columns(layout.names)
    return None


def _split(lines: list[str], delimiter: str, *, more: bool) -> _Split:
    """Splits lines into rows. A line with broken quotes is a row by itself."""
    spaces_after_quote = re.compile(rf'(?<=[^"{re.escape(delimiter)} ]") +(?={re.escape(delimiter)}|$)')
    rows = []
    starts = []
    broken = set()
    used = 0
    lines = [spaces_after_quote.sub("", line) if '" ' in line and delimiter != " " else line for line in lines]
    while used < len(lines):
        start = used
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                rows.append(row)
                starts.append(used)
                used = start + reader.line_num
        except csv.Error:
            if more and start + reader.line_num == len(lines):
                break  # the field may end in the next block
            # Only this line is at fault: the lines that its quote swallowed are read again.
            broken.add(len(rows))
            rows.append(lines[used].rstrip("\n").split(delimiter))
            starts.append(used)
            used += 1
    return _Split(rows, starts, broken, used)


def _padded(split: _Split, first: int, layout: Layout, *, cut: bool) -> TableBlock:
    """Drops empty rows and fills short ones, but for a last one that may have been `cut` short."""
    width = len(layout.names)
    whole = []
    kept: list[int] = []  # the line of each row in `whole`
    rejected: dict[int, str] = {}
    overflow = {}
    for index, row in enumerate(split.rows):
        text = "".join(row)
        if not text.strip():
            continue
        if not text.isascii() and _UNDECODED.search(text):
            rejected[len(kept)] = "the row is not in the encoding that is being read: pass --encoding"
            row = [_UNDECODED.sub("?", cell) for cell in row]
        is_cut_short = cut and len(row) < width and index == len(split.rows) - 1
        if index in split.broken or "".join(row[width:]).strip() or is_cut_short:
            uneven = f"the row has {len(row)} fields, where {width} are expected"
            rejected[len(kept)] = _BROKEN if index in split.broken else uneven
            overflow[len(kept)] = row[width:]
        whole.append(row + [""] * (width - len(row)))
        kept.append(first + split.starts[index])
    columns = [pa.array([row[index] for row in whole], pa.string()) for index in range(width)]
    return TableBlock(pa.table(columns, layout.names), kept, layout.separator, rejected, overflow)
