"""`limit_per`: keeps count of the values in one page."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_recs.arrays import ItemNumbers, Mask
from stream_recs.read.context import Context
from stream_recs.store.views.catalogue import catalogue_of


class Caps:
    """An item with a list of values counts for each of them, and one with no value for none."""

    def __init__(self, context: Context) -> None:
        attributes = catalogue_of(context.view).attributes
        self._most = context.query.limit_per or {}
        self._columns = {name: attributes.column(name.lower()) for name in self._most}
        self._counts: Counter[tuple[str, str]] = Counter()
        self.reached: set[str] = set()  # the names whose caps have turned an item away

    def add(self, item: int) -> None:
        self._counts.update(self._values(item))

    def admit(self, item: int) -> bool:
        """Adds the item, if each of its values has room."""
        values = list(self._values(item))
        full = {name for name, value in values if self._counts[name, value] >= self._most[name]}
        self.reached |= full
        if not full:
            self._counts.update(values)
        return not full

    def have_room(self, items: ItemNumbers) -> Mask:
        """Marks the items that could be admitted now."""
        has_room = np.ones(len(items), bool)
        for name, column in self._columns.items():
            full = [value for (own, value), count in self._counts.items() if own == name and count >= self._most[name]]
            has_room &= ~column.holding(full).take(column.codes.take(items))
        return has_room

    def _values(self, item: int) -> Iterator[tuple[str, str]]:
        for name, column in self._columns.items():
            for value in column.spellings(int(column.codes[item])):
                yield name, value
