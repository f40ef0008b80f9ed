"""How cells are packed. Most are small, and take one record of 7 bytes: a column, a count and a sum.

A large one takes two, marked by counts that no small cell has, and its 64 bits are spread over their other fields.
A long chunk may be compressed, and is then told by a length that is not a whole number of records.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from cramjam import DecompressionError, zstd

from stream_recs.arrays import Array, Indexes, Integers, Mask
from stream_recs.arrays.grouping import offsets, sorted_order
from stream_recs.model.tables.sparse import Rows, pack

_RECORD = np.dtype([("column", "<i4"), ("count", "i1"), ("sum", "<i2")])
_FIRST = -128
_SECOND = -127
_LONG_CHUNK = 256 * _RECORD.itemsize


def pack_rows(rows: Rows) -> list[bytes]:
    """A chunk for each row."""
    cells = np.ascontiguousarray(rows.cells).view(np.int64)
    count = cells.astype(np.int8)
    total = ((cells + 128) >> 32).astype(np.int16)  # a negative count has borrowed one from the sum
    large = np.flatnonzero((pack(count, total).view(np.int64) != cells) | (count <= _SECOND))
    columns = rows.columns
    starts = rows.starts.astype(np.int64)
    if len(large):
        whole = cells[large]
        count[large] = _FIRST
        total[large] = whole >> 48
        seconds = large + np.arange(1, len(large) + 1)
        is_first = np.ones(len(cells) + len(large), bool)
        is_first[seconds] = False
        columns = _interleaved(columns, is_first, whole, seconds)
        count = _interleaved(count, is_first, _SECOND, seconds)
        total = _interleaved(total, is_first, whole >> 32, seconds)
        starts = starts + large.searchsorted(starts)
    records = np.empty(len(columns), _RECORD)
    records["column"] = columns
    records["count"] = count
    records["sum"] = total
    packed = records.tobytes()
    return [packed[start:end] for start, end in pairwise((starts * _RECORD.itemsize).tolist())]


def _interleaved(first: Array, is_first: Mask, second: Integers | int, seconds: Indexes) -> Array:
    """One field of all records, from its values in each cell's first record and in each large cell's second."""
    field = np.empty(len(is_first), first.dtype)
    field[is_first] = first
    field[seconds] = second
    return field


def unpack_rows(rows: Sequence[Sequence[bytes]]) -> Rows:
    """Rows from each one's chunks, whose cells are not added up. Raises `ValueError` for a damaged chunk."""
    rows = [[_expanded(chunk) if len(chunk) % _RECORD.itemsize else chunk for chunk in row] for row in rows]
    records = np.frombuffer(b"".join([chunk for row in rows for chunk in row]), _RECORD)
    starts = offsets([sum(map(len, row)) for row in rows]) // _RECORD.itemsize
    columns = records["column"].copy()
    count = records["count"].copy()
    total = records["sum"].copy()
    cells = pack(count, total)
    seconds = np.flatnonzero(count == _SECOND)
    if not len(seconds):
        return Rows(starts, columns, cells)
    high = (total[seconds - 1].astype(np.int64) << 16) | total[seconds].view(np.uint16)
    cells[seconds - 1] = pack(columns[seconds].view(np.uint32), high)
    return Rows(starts - seconds.searchsorted(starts), columns[count != _SECOND], cells[count != _SECOND])


def compressed(chunk: bytes) -> bytes:
    """A long chunk at about a third of its size, or a short one as it is.

    The columns are sorted and kept as differences, and the records' like bytes are put together for zstd.
    """
    if len(chunk) < _LONG_CHUNK:
        return chunk
    records = np.frombuffer(chunk, _RECORD)
    # A large cell's two records have the same key, and so stay side by side.
    records = records.take(sorted_order(np.where(records["count"] > _SECOND, records["column"] + np.int64(1), 0)))
    records["column"] = np.diff(records["column"], prepend=np.int32(0))
    packed = bytes(zstd.compress(records.view(np.uint8).reshape(len(records), -1).T.tobytes(), 1))
    # Padding keeps the length from being a whole number of records. Its last byte says how long it is.
    padding = b"\1" if (len(packed) + 1) % _RECORD.itemsize else b"\0\2"
    return packed + padding


def _expanded(chunk: bytes) -> bytes:
    try:
        planes = np.frombuffer(bytes(zstd.decompress(chunk[: -chunk[-1]])), np.uint8)
    except DecompressionError as error:
        raise ValueError from error
    records = planes.reshape(_RECORD.itemsize, -1).T.copy().view(_RECORD).ravel()
    records["column"] = records["column"].cumsum(dtype=np.int32)
    return records.tobytes()
