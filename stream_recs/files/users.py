"""Reads a file of users: one id on each line, or a table with a column that is known for the user."""

from collections.abc import Iterator
from pathlib import Path

from stream_recs.api import readers
from stream_recs.api.events.validation import as_objects
from stream_recs.api.mapping import FormatOptions
from stream_recs.files.formats.blocks import TableBlock
from stream_recs.files.formats.files import Source, each_file, read_blocks
from stream_recs.files.mapping.finder import Finder, listed
from stream_recs.files.mapping.names import COLUMNS, SECOND_CHOICES
from stream_recs.files.mapping.rows import Records, Rows, chosen


def read_users(path: Path) -> list[str]:
    """Each once, in the file's order."""
    return list(dict.fromkeys(user for _, users in each_file([path], _read) for user in users))


def _read(_: Path, file: Source) -> list[str]:
    users = [readers.read_id(user) for user in _values(file) if not readers.is_absent(user)]
    if not users:
        raise ValueError("is empty: it has no users")
    return users


def _values(file: Source) -> Iterator[object]:
    for block in read_blocks(file, FormatOptions(), {*COLUMNS, *SECOND_CHOICES}, lambda *_: None):
        if isinstance(block, TableBlock):
            rows: Rows = block
            names = block.names
            rejected = block.rejected
        else:
            objects, rejected = as_objects(block.records)
            rows = Records(objects)
            names = list(dict.fromkeys(key for record in objects for key in record))
        for index, cause in rejected.items():
            raise ValueError(f"line {block.lines[index]}: {cause}")
        finder = Finder(names, keyed=False)
        choice = finder.usual("user", (COLUMNS, SECOND_CHOICES)) or (finder.choice(1) if len(names) == 1 else ())
        if not choice:
            raise ValueError(f"has no column that is known for the user: name it `user`. {listed(names)}")
        values, codes = chosen(rows, choice)
        yield from (values[code] for code in codes.tolist())
