"""Finding a table in text: its separator, and its header, which may stand below a title or be missing."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from stream_recs.api.mapping import FormatOptions
from stream_recs.api.type_names import plain
from stream_recs.files.mapping.names import HEADERLESS

HEAD_LINES = 50
REJECT_COLUMNS = ["_line", "_cause"]  # the first two of a rejects file
_SEPARATORS = (",", "\t", ";", "|", "::", " ")
_STAND_IN = "\x1f"  # for a separator that the parsers do not take: they want one ASCII character
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: list[str]  # a column with no name goes by its position
    skipped: int  # lines before the first row

    @property
    def delimiter(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    @property
    def of_rejects(self) -> bool:
        return self.names[:2] == REJECT_COLUMNS

    def delimited(self, text: str) -> str:
        return text.replace(self.separator, self.delimiter)


def find_layout(head: Sequence[str], options: FormatOptions, known: Collection[str]) -> Layout:
    """The layout that a file's first lines show. `known` holds the plain names that a header may have."""
    given = {"tab": "\t", "\\t": "\t", "space": " "}.get(options.separator or "", options.separator)
    splits = {separator: _split(head, separator) for separator in ([given] if given else _SEPARATORS)}
    known = {*known, *map(plain, REJECT_COLUMNS)}
    if options.header is not False:
        named = {
            (separator, number): len({plain(cell) for cell in row if plain(cell) in known})
            for separator, rows in splits.items()
            for number, row in enumerate(rows)
            if separator != " " or len(row) == _usual_width(rows)
        }
        # Words in a title can be names too, so spaces count only where nothing else does.
        separator, number = max(named, key=lambda at: (named[at] > 1 and at[0] != " ", named[at]), default=(",", 0))
        if named.get((separator, number), 0) > 1 and (separator != " " or _evenest(splits) == " "):
            return Layout(separator, _names(splits[separator][number]), number + 1)
    separator = _evenest(splits)
    rows = splits[separator]
    width = _usual_width(rows)
    filled = [line.strip() for line in head if line.strip()]
    first = next((at for at, row in enumerate(rows) if len(row) >= width and sum(map(bool, row)) > 1), 0)
    if options.header or (options.header is None and _is_header(rows[first], rows[first + 1 :], known)):
        return Layout(separator, _names(rows[first]), first + 1)
    for pattern, names in HEADERLESS:
        if 2 * sum(bool(re.fullmatch(pattern, line)) for line in filled) > len(filled):
            return Layout(separator, list(names), 0)
    return Layout(separator, _names([""] * width), 0)


def _split(head: Sequence[str], separator: str) -> list[list[str]]:
    layout = Layout(separator, [], 0)
    lines = ([layout.delimited(line[:100_000])] for line in head)
    rows = (next(csv.reader(line, delimiter=layout.delimiter, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenest(splits: dict[str, list[list[str]]]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def evenness(separator: str) -> tuple[bool, bool, int, int]:
        rows = splits[separator]
        width = _usual_width(rows)
        return width > 1, separator != " ", sum(len(row) == width for row in rows), width

    return max(splits, key=evenness)


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]], known: Collection[str]) -> bool:
    """Whether a row is a header: it has no number, and has a known name or stands above a column of numbers."""
    if any(_NUMBER.fullmatch(cell) for cell in row):
        return False
    columns = list(zip(*(one for one in below if len(one) == len(row) and any(one)), strict=True))
    return any(plain(cell) in known for cell in row) or any(all(map(_NUMBER.fullmatch, column)) for column in columns)


def _names(cells: Sequence[str]) -> list[str]:
    return [cell or str(position) for position, cell in enumerate(cells, 1)]
