"""What the mapping reads from: some rows of a source, column by column."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from stream_recs.api.events.validation import Column, column_of
from stream_recs.api.readers import complaint, is_absent
from stream_recs.arrays import Mask, Times
from stream_recs.files.mapping.plan import Choice, Path, within


class Rows(Protocol):
    @property
    def point_is_usual(self) -> bool:
        """False where a spreadsheet may have written 1.200 for twelve hundred."""

    def __len__(self) -> int: ...

    def column(self, path: Path) -> Column: ...

    def instants(self, path: Path, *, in_utc: bool) -> Times | None:
        """A column of times in microseconds, if it is plain enough to be read all at once."""


class Records:
    """JSON objects."""

    point_is_usual = True

    def __init__(self, records: Sequence[Mapping[str, object]]) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records)

    def column(self, path: Path) -> Column:
        key, *inner = path
        values = [record.get(key) for record in self._records]
        return column_of([within(value, inner) for value in values] if inner else values)

    def instants(self, path: Path, *, in_utc: bool) -> None:
        return None


def chosen(
    rows: Rows,
    choice: Choice,
    constant: object = None,
    joiner: str = " - ",
    is_empty: Callable[[object], bool] = is_absent,
) -> Column:
    """For each row the first alternative that is filled, or else the constant."""
    if len(choice) == 1 and constant is None:
        return _joined(rows, choice[0], joiner)
    found = Column([constant], np.zeros(len(rows), np.int64))
    for paths in reversed(choice):
        column = _joined(rows, paths, joiner)
        found = replaced(found, ~marks(column, is_empty), column)
    return found


def _joined(rows: Rows, paths: Sequence[Path], joiner: str) -> Column:
    if len(paths) == 1:
        return rows.column(paths[0])
    parts = [[column.values[code] for code in column.codes.tolist()] for column in map(rows.column, paths)]
    return column_of(
        [
            None if any(map(is_absent, row)) else joiner.join(str(one).strip() for one in row)
            for row in zip(*parts, strict=True)
        ]
    )


def marks(column: Column, test: Callable[[object], object]) -> Mask:
    """Which rows have a value that passes the test."""
    marked: Mask = np.fromiter(map(test, column.values), bool, len(column.values))[column.codes]
    return marked


def replaced(column: Column, where: Mask, other: Column | object) -> Column:
    """The column with another column's values, or one constant, in the marked rows."""
    values, codes = other if isinstance(other, Column) else ([other], 0)
    return Column([*column.values, *values], np.where(where, codes + len(column.values), column.codes))


def converted(column: Column, convert: Callable[[object], object], field: str) -> Column:
    """Converts each value. One that cannot be converted becomes its complaint, which rejects its rows."""

    def attempt(value: object) -> object:
        try:
            return convert(value)
        except ValueError as cause:
            return ValueError(complaint(field, value, cause))

    return Column(list(map(attempt, column.values)), column.codes)
