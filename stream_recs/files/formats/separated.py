"""Separated values. Arrow reads a regular block; one with an odd row is read line by line, to blame only that line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from stream_recs.files.formats.blocks import TableBlock
from stream_recs.files.formats.layout import REJECT_COLUMNS, Layout

_BROKEN = "a quoted field is not closed, or has text after its closing quote"
_UNDECODED = re.compile("[\udc80-\udcff]")  # a pipe lets such bytes through
FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet would run a cell that starts like this, so a rejects file puts ' before it


def table_blocks(texts: Iterable[str], layout: Layout, *, live: bool = False) -> Iterator[TableBlock]:
    """Each of the `texts` is whole lines. A quoted field may go on into the next, unless that has yet to be typed."""
    first = 1
    skipping = layout.skipped
    carried = ""
    for text in texts:
        while skipping and text:
            text = text.partition("\n")[2]
            first = first + 1
            skipping = skipping - 1
        text = carried + layout.delimited(text)
        if text:
            block, used, carried = _block(text, first, layout, more=not live)
            first += used
            yield block
    if carried:
        yield _block(carried, first, layout, more=False)[0]


def _block(text: str, first: int, layout: Layout, *, more: bool) -> tuple[TableBlock, int, str]:
    """The rows, how many lines they took, and the lines left over."""
    table = _regular(text, layout)
    if table is not None:
        block = TableBlock(table, range(first, first + len(table)))
        used = len(table)
        rest = ""
    else:
        lines = io.StringIO(text, newline="\n").readlines()
        rows, starts, broken, used = _split(lines, layout.delimiter, more=more)
        cut = not text.endswith("\n") and used == len(lines)
        block = _padded(rows, [first + start for start in starts], broken, layout, cut=cut)
        rest = "".join(lines[used:])
    table = block.table
    if layout.of_rejects:
        columns = [
            pc.replace_substring_regex(one, f"^'({FORMULA})", r"\1") for one in table.columns[len(REJECT_COLUMNS) :]
        ]
        table = pa.table(columns, layout.names[len(REJECT_COLUMNS) :])
    return replace(block, table=table, separator=layout.separator, of_rejects=layout.of_rejects), used, rest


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


def _split(lines: list[str], delimiter: str, *, more: bool) -> tuple[list[list[str]], list[int], set[int], int]:
    """The rows, the line that each starts on, those with broken quotes, and how many lines were used."""
    spaces_after_quote = re.compile(rf'(?<=[^"{re.escape(delimiter)} ]") +(?={re.escape(delimiter)}|$)')
    rows = []
    starts = []
    broken = set()
    used = 0
    lines = [spaces_after_quote.sub("", line) if '" ' in line and delimiter != " " else line for line in lines]
    while used < len(lines):
        start = used
        rest = map(lines.__getitem__, range(used, len(lines)))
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
    return rows, starts, broken, used


def _padded(rows: list[list[str]], lines: list[int], broken: set[int], layout: Layout, *, cut: bool) -> TableBlock:
    """Drops empty rows and fills short ones, but for a last one that may have been `cut` short."""
    width = len(layout.names)
    whole = []
    kept = list[int]()
    rejected: dict[int, str] = {}
    overflow = {}
    for index, row in enumerate(rows):
        text = "".join(row)
        if not text.strip():
            continue
        if not text.isascii() and _UNDECODED.search(text):
            rejected[len(kept)] = "the row is not in the encoding that is being read: pass --encoding"
            row = [_UNDECODED.sub("?", cell) for cell in row]
        if index in broken or "".join(row[width:]).strip() or (cut and len(row) < width and index == len(rows) - 1):
            uneven = f"the row has {len(row)} fields, where {width} are expected"
            rejected[len(kept)] = _BROKEN if index in broken else uneven
            overflow[len(kept)] = row[width:]
        whole.append(row + [""] * (width - len(row)))
        kept.append(lines[index])
    columns = [pa.array([row[index] for row in whole], pa.string()) for index in range(width)]
    return TableBlock(pa.table(columns, layout.names), kept, layout.separator, rejected, overflow)
