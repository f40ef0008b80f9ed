"""Lets a reply be had as a table. Each library is imported only when it is asked for."""

from importlib import import_module
from typing import Any


class Tabular:
    __slots__ = ()

    def to_rows(self) -> list[dict[str, Any]]:
        """Plain values, with the same keys in each row."""
        raise NotImplementedError

    def to_arrow(self) -> Any:
        return import_module("pyarrow").table(self._columns())

    def to_pandas(self) -> Any:
        return import_module("pandas").DataFrame(self._columns())

    def to_polars(self) -> Any:
        return import_module("polars").DataFrame(self._columns(), strict=False)

    def _column_names(self) -> list[str]:
        """Those that even an empty table has."""
        return []

    def _columns(self) -> dict[str, list[Any]]:
        rows = self.to_rows()
        return {name: [row[name] for row in rows] for name in (rows[0] if rows else self._column_names())}
