"""Item numbers: tables and profiles name an item by its place in one list that only grows."""

import secrets
from collections.abc import Sequence

import numpy as np
from msgspec import msgpack

from stream_recs.arrays import Array, Growing
from stream_recs.model.facts import Facts
from stream_recs.store.connection import Connection
from stream_recs.store.keys import Keys

_NAMES_PER_ENTRY = 1000
_ENTRIES_PER_CALL = 1000
_TIMES_PER_CALL = 5000
_TOKEN_LENGTH = 16
NEVER = np.iinfo(np.int64).max


class Items:
    """A process's copy of the list. Each entry in Redis is a random token and the names that it added."""

    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection, self._keys = connection, keys
        self._forget()

    def _forget(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.entries, self.token = 0, ""
        self._sent_times = Growing(np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.names)

    def catch_up(self, token: str | None = None) -> None:
        """Reads the entries that are new, unless the copy already ends at `token`."""
        while token != self.token:
            first = max(self.entries - 1, 0)
            page = self._connection.command("LRANGE", self._keys.items, first, first + _ENTRIES_PER_CALL)
            if self.entries and not (page and page.pop(0).startswith(self.token.encode())):
                self._forget()  # the store was emptied or turned back
                continue
            for entry in page:
                self._take(entry)
            if len(page) < _ENTRIES_PER_CALL:
                return

    def number(self, names: Sequence[str]) -> Array:
        """The numbers of distinct `names`, adding those that are new."""
        while new := [name for name in names if name not in self.numbers]:
            entries = [
                secrets.token_hex(_TOKEN_LENGTH // 2).encode() + msgpack.encode(new[at : at + _NAMES_PER_ENTRY])
                for at in range(0, len(new), _NAMES_PER_ENTRY)
            ]
            arguments: list[str | bytes] = [self.token, entries[-1][:_TOKEN_LENGTH], *entries]
            if self._connection.script("add_items", [self._keys.meta, self._keys.items], arguments):
                for entry in entries:
                    self._take(entry)
            else:
                self.catch_up()
        return np.fromiter(map(self.numbers.__getitem__, names), np.int64, len(names))

    def adopted(self, facts: Facts, their_names: Sequence[str]) -> Facts:
        """Facts from another shard or a backup, with our numbers for their items."""
        items, place = np.unique(facts.item, return_inverse=True)
        return facts.renumbered(self.number([their_names[item] for item in items.tolist()])[place])

    def note_times(self, numbers: Array, times: Array) -> None:
        """Keeps the time of each item's first event."""
        self._sent_times.extend(np.full(len(self) - len(self._sent_times.array), NEVER))
        sent, milliseconds = self._sent_times.array, np.maximum(times // 1000, 1)
        if not len(earlier := np.flatnonzero(milliseconds < sent[numbers])):
            return
        earlier = earlier[np.argsort(milliseconds[earlier])]
        earlier = earlier[np.unique(numbers[earlier], return_index=True)[1]]
        for at in range(0, len(earlier), _TIMES_PER_CALL):
            pairs = np.stack([numbers, milliseconds], axis=1)[earlier[at : at + _TIMES_PER_CALL]]
            keys = [self._keys.meta, self._keys.first_events]
            self._connection.script("first_events", keys, [secrets.token_hex(8), *pairs.ravel().tolist()])
            sent[pairs[:, 0]] = pairs[:, 1]

    def first_times(self) -> Array:
        """By item, in microseconds; `NEVER` for one that has had no event."""
        packed = self._connection.command("GET", self._keys.first_events) or b""
        stored = np.frombuffer(packed.ljust(8 * len(self), b"\0"), ">i8", len(self))
        return np.where(stored, stored * 1000, NEVER)

    def _take(self, entry: bytes) -> None:
        names = msgpack.decode(entry[_TOKEN_LENGTH:])
        self.numbers.update(zip(names, range(len(self.names), len(self.names) + len(names)), strict=True))
        self.names += names
        self.entries += 1
        self.token = entry[:_TOKEN_LENGTH].decode()
