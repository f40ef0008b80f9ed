"""Files with one basket on each line. Each line is a shopper of its own."""

import csv
from collections.abc import Iterable, Iterator

import pyarrow as pa
from xxhash import xxh32_hexdigest

from stream_recs.files.formats.blocks import TableBlock

_SEPARATORS = ("\t", ";", ",", "|", " ")


def basket_blocks(texts: Iterable[str], given_separator: str | None) -> Iterator[TableBlock]:
    """A shopper's id is made of the file's first line and their own line's number, so a grown file keeps them."""
    first = 1
    prefix = ""
    separator = {"tab": "\t", "space": " "}.get(given_separator or "", given_separator)
    for text in texts:
        lines = text.removesuffix("\n").split("\n")
        prefix = prefix or f"basket-{xxh32_hexdigest(text.lstrip().partition(chr(10))[0].encode())}"
        separator = separator or next((one for one in _SEPARATORS if one in text), ",")
        rows = [
            (number, item)
            for number, line in enumerate(lines, first)
            for item in next(csv.reader([line], delimiter=separator[0], skipinitialspace=True), [])
            if item.strip()
        ]
        table = pa.table({"user": [f"{prefix}-{number}" for number, _ in rows], "item": [item for _, item in rows]})
        yield TableBlock(table, [number for number, _ in rows])
        first += len(lines)
