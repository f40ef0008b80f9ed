"""A process's copy of the values that conditions read, by item number. A name gets a column when it is first used."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from cachetools import LRUCache

from stream_recs.api.attributes import BUILT_IN, Value
from stream_recs.model.conditions.columns import Column

_MOST_COLUMNS = 64
_NOTHING = b"{}"
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Attributes:
    """Names are in lower case. `title`, `family` and `categories` are among them."""

    def __init__(self, item_names: list[str]) -> None:
        self._item_names = item_names
        self._packed: list[bytes] = []  # as JSON, which takes a tenth of the memory
        self._holders: Counter[str] = Counter()  # by name, how many items have it
        self._columns: LRUCache[str, Column] = LRUCache(_MOST_COLUMNS)
        self._ids = Column()

    @property
    def names(self) -> list[str]:
        """Those that a condition may read."""
        return sorted({*BUILT_IN, *+self._holders})

    def has(self, name: str) -> bool:
        return name in BUILT_IN or self._holders[name] > 0

    def of(self, item: int) -> dict[str, Value]:
        return _decode(self._packed[item])

    def grow(self, item_count: int) -> None:
        self._packed += [_NOTHING] * (item_count - len(self._packed))
        for column in self._columns.values():
            column.grow(item_count)

    def put(self, item: int, given: Mapping[str, Value]) -> None:
        """Sets all of the item's values."""
        values = {name: value for name, value in given.items() if value is not None}
        old = self.of(item)
        self._packed[item] = msgspec.json.encode(values)
        if old.keys() != values.keys():
            self._holders.subtract(old.keys())
            self._holders.update(values.keys())
        for name in self._columns.keys() & (old.keys() | values.keys()):
            self._columns[name].put(item, values.get(name))

    def column(self, name: str) -> Column:
        if name == "item":
            self._ids.extend(self._item_names[len(self._ids.codes) : len(self._packed)])
            return self._ids
        column = self._columns.get(name)
        if column is None or len(column.values) > 2 * len(self._packed) + 1000:  # most of its values are out of use
            column = self._columns[name] = Column.of(self._values(name), is_categories=name == "categories")
        return column

    def _values(self, name: str) -> list[Value]:
        return [_decode(packed).get(name) for packed in self._packed]
