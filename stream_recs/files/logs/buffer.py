"""Gathers a large log's events, block by block, in little memory."""

from dataclasses import fields

import numpy as np

from stream_recs.api.events import Events
from stream_recs.arrays import Array, Integers


class EventBuffer:
    """Events and their line numbers. A column of one value takes no memory, and event ids are packed."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Array]] = {column.name: [] for column in fields(Events)}
        self._lines: list[Integers] = []

    def add(self, events: Events, lines: Integers) -> None:
        self._lines.append(lines)
        for name, parts in self._parts.items():
            column = getattr(events, name)
            if name == "id" and column.any():
                column = column.astype(np.dtypes.StringDType(na_object=None))
            elif len(column) and column.tobytes() == column[:1].tobytes() * len(column):
                column = np.broadcast_to(column[:1].copy(), len(column))
            parts.append(column)

    def joined(self) -> tuple[Events, Integers]:
        """All the events and their lines. It can be called once: each column's parts are freed as they are joined."""
        columns = {name: _join(self._parts.pop(name)) for name in list(self._parts)}
        return Events(**columns), np.concatenate(self._lines)


def _join(parts: list[Array]) -> Array:
    parts = [part for part in parts if len(part)] or parts
    all_broadcast = not any(part.strides[0] for part in parts)
    if all_broadcast and len({part[:1].tobytes() for part in parts}) == 1:
        return np.broadcast_to(parts[0][:1], sum(map(len, parts)))
    return np.concatenate(parts)
