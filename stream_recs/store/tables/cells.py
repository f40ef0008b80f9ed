"""How cells are packed. Most are small, and take one record of 7 bytes: a column, a count and a sum.

A large one takes two, marked by counts that no small cell has, and its 64 bits are spread over their other fields.
A long chunk may be compressed, and is then told by a length that is not a whole number of records.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from cramjam import DecompressionError, zstd

from stream_recs.arrays import Array
from stream_recs.arrays.grouping import offsets, sorted_order
from stream_recs.model.tables.sparse import Rows, pack

_RECORD = np.dtype([("column", "<i4"), ("count", "i1"), ("sum", "<i2")])
_FIRST = -128
_SECOND = -127
_LONG_CHUNK = 256 * _RECORD.itemsize


def pack_rows(rows: Rows) -> list[bytes]:
    cells = np.ascontiguousarray(rows.cells).view(np.int64)
    count = cells.astype(np.int8)
    total = ((cells + 128) >> 32).astype(np.int16)
    large = np.flatnonzero((pack(count, total).view(np.int64) != cells) | (count <= _SECOND))
    columns = rows.columns
    starts = rows.starts.astype(np.int64)
    if len(large):
        whole = cells[large]
        seconds = large + np.arange(1, len(large) + 1)
        count[large] = _FIRST
        total[large] = whole >> 48
        firsts = np.ones(len(cells) + len(large), bool)
        firsts[seconds] = False
        fields: list[Array] = []
        for first, second in ((columns, whole), (count, _SECOND), (total, whole >> 32)):
            both = np.empty(len(firsts), first.dtype)
            fields.append(both)
            both[firsts] = first
            both[seconds] = second
        (columns, count, total) = fields
        starts = starts + large.searchsorted(starts)
    records = np.empty(len(columns), _RECORD)
    records["column"] = columns
    records["count"] = count
    records["sum"] = total
    packed = records.tobytes()
    return [packed[start:end] for start, end in pairwise((starts * _RECORD.itemsize).tolist())]


def unpack_rows(rows: Sequence[Sequence[bytes]]) -> Rows:
    """Each row is given as its chunks, whose cells are left side by side. Raises ValueError for what is not cells."""
    rows = [[_expanded(chunk) if len(chunk) % _RECORD.itemsize else chunk for chunk in row] for row in rows]
    records = np.frombuffer(b"".join([chunk for row in rows for chunk in row]), _RECORD)
    starts = offsets([sum(map(len, row)) for row in rows]) // _RECORD.itemsize
    columns, count, total = (records[field].copy() for field in ("column", "count", "sum"))
    cells = pack(count, total)
    seconds = np.flatnonzero(count == _SECOND)
    if not len(seconds):
        return Rows(starts, columns, cells)
    high = (total[seconds - 1].astype(np.int64) << 16) | total[seconds].view(np.uint16)
    cells[seconds - 1] = pack(columns[seconds].view(np.uint32), high)
    return Rows(starts - seconds.searchsorted(starts), columns[count != _SECOND], cells[count != _SECOND])


def compressed(chunk: bytes) -> bytes:
    """Sorted columns differ by little, and like bytes go together, which leaves about a third."""
    if len(chunk) < _LONG_CHUNK:
        return chunk
    records = np.frombuffer(chunk, _RECORD)
    # A large cell's two records have the same key, and so stay side by side.
    records = records.take(sorted_order(np.where(records["count"] > _SECOND, records["column"] + np.int64(1), 0)))
    records["column"] = np.diff(records["column"], prepend=np.int32(0))
    packed = bytes(zstd.compress(records.view(np.uint8).reshape(len(records), -1).T.tobytes(), 1))
    return packed + (b"\1" if (len(packed) + 1) % _RECORD.itemsize else b"\0\2")  # its last byte counts the padding


def _expanded(chunk: bytes) -> bytes:
    try:
        planes = np.frombuffer(bytes(zstd.decompress(chunk[: -chunk[-1]])), np.uint8)
    except DecompressionError as error:
        raise ValueError from error
    records = planes.reshape(_RECORD.itemsize, -1).T.copy().view(_RECORD).ravel()
    records["column"] = records["column"].cumsum(dtype=np.int32)
    return records.tobytes()
