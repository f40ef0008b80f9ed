"""The journal: each commit's table deltas, kept in factored form until they are compacted into the rows."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from cramjam import zstd
from msgspec import msgpack

from stream_recs.arrays import Cells, Counts, Indexes
from stream_recs.arrays.grouping import offsets
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Delta, Rows
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.keys import Keys
from stream_recs.store.schema.state import StaleRead

_PARTS = tuple(map(np.dtype, ("<i4", "<i4", "<u8")))  # of each side of a delta: its rows' lengths, columns and cells
Entry = dict[str, list[memoryview]]  # by table, the parts of its delta's left side and then of its right
_decode = msgpack.Decoder(Entry).decode


def entry_of(deltas: Mapping[Table, Delta]) -> Entry:
    return {table.value: _parts(delta.left) + _parts(delta.right) for table, delta in deltas.items()}


def _parts(side: Rows) -> list[memoryview]:
    arrays = (side.lengths, side.columns, side.cells)
    return [array.data.cast("B") for array in map(np.ascontiguousarray, arrays, _PARTS)]


def packed(deltas: Mapping[Table, Delta]) -> tuple[bytes, int]:
    """An entry as it is stored, and its size in a reader's memory."""
    plain = msgpack.encode(entry_of(deltas))
    return bytes(zstd.compress(plain, -1)), len(plain)


def unpacked(stored: bytes) -> Entry:
    return _decode(zstd.decompress(stored))


class Side(NamedTuple):
    """The left or the right side of some terms, as it is stored."""

    lengths: Counts
    columns: Indexes
    cells: Cells


def total(entries: Sequence[Entry], table: Table) -> Delta:
    """The sum of the entries: all of their terms in order."""
    return Delta(*(Rows(offsets(side.lengths), side.columns, side.cells) for side in terms(entries, table)))


def terms(entries: Sequence[Entry], table: Table) -> tuple[Side, Side]:
    deltas = [entry[table] for entry in entries if table in entry]
    parts = [np.frombuffer(b"".join([own[index] for own in deltas]), dtype) for index, dtype in enumerate(2 * _PARTS)]
    return Side(*parts[: len(_PARTS)]), Side(*parts[len(_PARTS) :])


def size_of(entry: Entry) -> int:
    """In bytes."""
    return sum(map(len, chain.from_iterable(entry.values())))


def left_cells(entry: Entry, table: Table) -> int:
    """How many cells the left side of the table's delta has."""
    if table.value not in entry:
        return 0
    left_columns = entry[table.value][1]
    return len(left_columns) // 4


def read(connection: Connection, keys: Keys, after: int, until: int, parent: str | None = None) -> list[Entry]:
    """The entries of the commits past `after`, the first of which must have followed the commit `parent`."""
    entries: list[Entry] = []
    while (first := after + len(entries) + 1) <= until:
        page = connection.script("read_journal", [keys.journal], [first, until])
        if not page:
            raise StaleRead
        stored_parent, *stored = page
        if not entries and parent is not None and parent != stored_parent.decode():
            raise StaleRead
        entries += map(unpacked, stored)
    return entries
