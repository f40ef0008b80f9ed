"""What the mapping reads from: some rows of a source, column by column."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from stream_recs.api.events.validation import Column, column_of
from stream_recs.api.readers import complaint, is_absent, read_number, whole
from stream_recs.arrays import Mask, Times
from stream_recs.files.mapping.finder import Choice, Path, within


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
    clean: Callable[[Column], Column] = lambda same: same,
) -> Column:
    """For each row the first alternative that is filled once it is `clean`, or else the constant."""

    def joined(paths: Sequence[Path]) -> Column:
        parts = [clean(rows.column(path)) for path in paths]
        return parts[0] if len(parts) == 1 else clean(_joined(parts, joiner))

    if len(choice) == 1 and constant is None:
        return joined(choice[0])
    found = Column([constant], np.zeros(len(rows), np.int64))
    for paths in reversed(choice):
        column = joined(paths)
        found = replaced(found, ~marks(column, is_empty), column)
    return found


def _joined(columns: Sequence[Column], joiner: str) -> Column:
    parts = [[column.values[code] for code in column.codes.tolist()] for column in columns]
    return column_of(
        [
            None if any(map(is_absent, row)) else joiner.join(str(whole(one)).strip() for one in row)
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


def emptied(column: Column, empty: str | None) -> Column:
    """Without the values that stand for an empty cell. `empty` has `|` between them."""
    if empty is None:
        return column
    spellings = {f"{one.strip().lower()}{end}" for one in empty.split("|") for end in ("", ".0")}
    return Column([None if str(one).strip().lower() in spellings else one for one in column.values], column.codes)


def number_or_nan(value: object) -> float:
    try:
        return read_number(value)
    except ValueError:
        return np.nan
