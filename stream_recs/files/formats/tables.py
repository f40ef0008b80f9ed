"""Tables with types of their own: Parquet files, and the data frames of pandas, Polars and Arrow."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stream_recs.api import readers
from stream_recs.files.formats.blocks import TableBlock

_ROWS_PER_BLOCK = 100_000


class Frame:
    """A data frame, which is read as a file would be."""

    def __init__(self, given: Any) -> None:
        self.table: pa.Table = _of_pandas(given) if hasattr(given, "iloc") else pa.table(given)

    def blocks(self) -> Iterator[TableBlock]:
        starts = range(0, len(self.table), _ROWS_PER_BLOCK)
        return _blocks(self.table.slice(start, _ROWS_PER_BLOCK) for start in starts)


def _of_pandas(frame: Any) -> pa.Table:
    """An index with names counts as columns."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=not set(frame.columns).isdisjoint(frame.index.names))
    return pa.table([_of_series(series) for _, series in frame.items()], [str(name) for name in frame.columns])


def _of_series(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except (pa.ArrowException, OverflowError):  # such as ids that are numbers in some rows and texts in others
        return pa.array(series.map(lambda value: str(readers.whole(value)), na_action="ignore"), from_pandas=True)


def parquet_blocks(file: io.BufferedReader) -> Iterator[TableBlock]:
    from pyarrow.parquet import ParquetFile

    return _blocks(map(pa.table, ParquetFile(file).iter_batches(_ROWS_PER_BLOCK)))


def _blocks(tables: Iterable[pa.Table]) -> Iterator[TableBlock]:
    first = 1
    for table in tables:
        while any(pa.types.is_struct(column.type) for column in table.schema):
            table = table.flatten()
        columns = [_plain(column) for column in table.columns]
        yield TableBlock(pa.table(columns, table.column_names), range(first, first + len(table)))
        first += len(table)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as text, like a CSV's cells. Floats stay, since an id such as 17850.0 is then known to be a number."""
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array([_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks])
    if pa.types.is_floating(column.type) or pa.types.is_nested(column.type):
        return column
    if pa.types.is_duration(column.type):  # in seconds
        return pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are no text, in a column that may be unused
        return pa.chunked_array([pa.nulls(len(column))])
