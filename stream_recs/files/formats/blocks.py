"""What every format is read into."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_recs.api.decoding import Undecodable
from stream_recs.api.events.validation import Column, column_of
from stream_recs.api.times import from_unix
from stream_recs.arrays import Times
from stream_recs.files.mapping.finder import Path

_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"


@dataclass(frozen=True, slots=True)
class RecordBlock:
    """JSON values. An exception stands for one that could not be decoded."""

    records: list[object]
    lines: Sequence[int]  # where each starts


@dataclass(frozen=True, slots=True)
class TableBlock:
    """Rows of separated values or of Parquet."""

    table: pa.Table
    lines: Sequence[int]  # where each row starts; in Parquet, its number
    separator: str = ","
    rejected: Mapping[int, str] = field(default_factory=dict)  # rows that could not be split into the columns
    overflow: Mapping[int, list[str]] = field(default_factory=dict)  # their cells past the last column
    of_rejects: bool = False  # whether they come from a rejects file

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.table.column_names)

    @property
    def point_is_usual(self) -> bool:
        return self.separator == ","

    def column(self, path: Path) -> Column:
        cells = self._cells(path)
        if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
            return column_of(cells.to_pylist())
        coded = cells.dictionary_encode(null_encoding="encode")
        values = coded.dictionary
        listed = (
            values.to_numpy(zero_copy_only=False).tolist() if pa.types.is_string(values.type) else values.to_pylist()
        )
        if pa.types.is_floating(values.type):  # data frames write NaN for an empty cell
            listed = [None if value is None or math.isnan(value) else value for value in listed]
        return Column(listed, coded.indices.to_numpy())

    def instants(self, path: Path, *, in_utc: bool) -> Times | None:
        """A column as times, if all its cells are Unix times in one unit, or all are ISO 8601."""
        cells = self._cells(path)
        if cells.null_count or not pa.types.is_string(cells.type):
            return None

        def all_match(pattern: str) -> bool:
            return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())

        try:
            if all_match(r"^(\d{9,11}|\d{13}|\d{15,16})$") and all_match("^[1-9]"):  # 12 or 14 digits may be a date
                numbers = cells.cast(pa.int64()).to_numpy()
                units = {from_unix(number) // number for number in (int(numbers.min()), int(numbers.max()))}
                return numbers * units.pop() if len(units) == 1 else None
            zone = "UTC" if all_match(_ISO + r"(Z|[+-]\d\d:?\d\d)$") else None
            if zone or (in_utc and all_match(_ISO + "$")):
                return np.asarray(cells.cast(pa.timestamp("us", zone)).cast(pa.int64()))
        except pa.ArrowInvalid:
            pass
        return None

    def records(self) -> list[object]:
        """The rows as JSON objects, in which a column such as `a.b` is nested."""
        records: list[object] = []
        for index, row in enumerate(self.table.to_pylist()):
            record: dict[str, Any] = {}
            for name, cell in row.items():
                first, point, rest = name.partition(".")
                if point and first not in row:
                    record.setdefault(first, {})[rest] = cell
                else:
                    record[name] = cell
            records.append(Undecodable(self.rejected[index], str(row)) if index in self.rejected else record)
        return records

    def cells(self, indexes: Sequence[int]) -> list[list[str]]:
        """Some rows, as text."""
        columns = (column.to_pylist() for column in self.table.take(pa.array(indexes, pa.int64())).columns)
        rows = (["" if cell is None else str(cell) for cell in row] for row in zip(*columns, strict=True))
        return [row + self.overflow.get(index, []) for index, row in zip(indexes, rows, strict=True)]

    def _cells(self, path: Path) -> pa.Array:
        return self.table.column(self.names.index(path[0])).combine_chunks()


Block = RecordBlock | TableBlock
