"""Item numbers: tables and profiles name an item by its index in one list, which only `rebuild` shortens."""

import secrets
from collections.abc import Sequence

import numpy as np
from msgspec import msgpack

from stream_recs.arrays import ItemNumbers
from stream_recs.model.profiles import Profiles
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.keys import Keys

_NAMES_PER_ENTRY = 1000
_ENTRIES_PER_CALL = 1000
_TOKEN_LENGTH = 16
_RENUMBERED = "n"  # starts the first token of a list that `rebuild` made


class Items:
    """A process's copy of the list. Each entry in Redis is a random token and the names that it added."""

    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self._keys = keys
        self._forget()

    def _forget(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.entries = 0
        self.token = ""
        self.first_token = ""  # which is random and never shown, so it serves as a secret
        self.numbering = ""

    def __len__(self) -> int:
        return len(self.names)

    def catch_up(self, token: str | None = None) -> None:
        """Reads the entries that are new, unless the copy already ends at `token`."""
        while token != self.token:
            first = max(self.entries - 1, 0)
            page = self._connection.command("LRANGE", self._keys.items, first, first + _ENTRIES_PER_CALL)
            if self.entries:  # the page starts with the last entry that we have
                if not page or not page[0].startswith(self.token.encode()):
                    self._forget()  # the store was emptied or turned back
                    continue
                page = page[1:]
            for entry in page:
                self._take(entry)
            if len(page) < _ENTRIES_PER_CALL:
                return

    def number(self, names: Sequence[str]) -> ItemNumbers:
        """The numbers of distinct `names`, adding those that are new."""
        while new := [name for name in names if name not in self.numbers]:
            entries = _entries(new)[:_ENTRIES_PER_CALL]
            arguments: list[str | bytes] = [self.token, token_of(entries[-1]), *entries]
            if self._connection.script("add_items", [self._keys.meta, self._keys.items], arguments):
                for entry in entries:
                    self._take(entry)
            else:
                self.catch_up()
        return np.fromiter(map(self.numbers.__getitem__, names), np.int64, len(names))

    def adopted(self, profiles: Profiles, their_names: Sequence[str]) -> Profiles:
        """Profiles from another shard or a backup, with our numbers for their items."""
        theirs = np.unique(profiles.items)
        ours = self.number([their_names[item] for item in theirs.tolist()])
        return profiles.renumbered(lambda _, items: ours[theirs.searchsorted(items)])

    def _take(self, entry: bytes) -> None:
        names = msgpack.decode(entry[_TOKEN_LENGTH:])
        self.numbers.update(zip(names, range(len(self.names), len(self.names) + len(names)), strict=True))
        self.names += names
        self.entries += 1
        self.token = token_of(entry)
        self.first_token = self.first_token or self.token
        if self.token.startswith(_RENUMBERED):
            self.numbering = self.token


def renumbered_entries(names: Sequence[str]) -> list[bytes]:
    """The entries of a list that replaces the stored one."""
    first_token = _RENUMBERED + secrets.token_hex(_TOKEN_LENGTH // 2)[1:]
    return [first_token.encode() + msgpack.encode([]), *_entries(names)]


def token_of(entry: bytes) -> str:
    return entry[:_TOKEN_LENGTH].decode()


def _entries(names: Sequence[str]) -> list[bytes]:
    return [
        secrets.token_hex(_TOKEN_LENGTH // 2).encode() + msgpack.encode(names[at : at + _NAMES_PER_ENTRY])
        for at in range(0, len(names), _NAMES_PER_ENTRY)
    ]
