"""The times at which a shard's items were first met, as they are kept in Redis."""

import secrets

import numpy as np
from msgspec import json

from stream_recs.arrays import Integers, ItemNumbers, Records, Texts, Times
from stream_recs.arrays.buffers import Growing
from stream_recs.arrays.digests import digests_of
from stream_recs.model.first_times import NEVER, combined, earliest, never
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.items import Items
from stream_recs.store.schema.keys import Keys

_ITEMS_PER_CALL = 2500
_TIME_BITS = 48


class FirstTimes:
    def __init__(self, connection: Connection, keys: Keys, items: Items) -> None:
        self._connection = connection
        self._keys = keys
        self._items = items
        self._sent = Growing(never(0))
        self._sent_names = items.names

    def note_events(self, item: ItemNumbers, time: Times, user_names: Texts) -> None:
        """Lowers the items' stored times to those of these events. It sends only what this process has not."""
        if self._sent_names is not self._items.names:
            self._sent = Growing(never(0))
            self._sent_names = self._items.names
        self._sent.extend(never(len(self._items) - len(self._sent.array)))
        sent = self._sent.array
        early = np.flatnonzero(time < sent["second"][item])
        if not len(early):
            return
        items, times = earliest(item[early], time[early], digests_of(user_names[early]) % 0xFFFF + 1)
        lowered = combined(sent[items], times)
        changed = lowered != sent[items]
        self.note(items[changed], times[changed])
        sent[items] = lowered

    def note(self, items: ItemNumbers, times: Records) -> None:
        """Lowers the stored `FIRST_TIMES` of these items."""
        entries = np.stack([items, _milliseconds(times["first"]), times["user"], _milliseconds(times["second"])], 1)
        entries = entries[times["first"] != NEVER]
        keys = [self._keys.meta, self._keys.first_events, self._keys.second_events]
        for at in range(0, len(entries), _ITEMS_PER_CALL):
            some = json.encode(entries[at : at + _ITEMS_PER_CALL].tolist())
            self._connection.script("first_events", keys, [secrets.token_hex(8), self._items.numbering, some])

    def read(self) -> Records:
        """The `FIRST_TIMES` of every item."""
        stored = self._connection.command("MGET", self._keys.first_events, self._keys.second_events)
        first, user_and_second = map(self._numbers, stored)
        times = never(len(self._items))
        times["first"] = _microseconds(first)
        times["user"] = (user_and_second >> _TIME_BITS) & 0xFFFF
        second = _microseconds(user_and_second & ((1 << _TIME_BITS) - 1))
        times["second"] = np.where(times["user"], second, times["first"])  # format 1 kept one time, and no user
        return times

    def _numbers(self, stored: bytes | None) -> Integers:
        padded = (stored or b"").ljust(8 * len(self._items), b"\0")
        return np.frombuffer(padded, ">i8", len(self._items)).astype(np.int64)


def packed(times: Records) -> list[bytes]:
    """The values of the two keys, for items that have these `FIRST_TIMES`."""
    user_and_second = (times["user"] << _TIME_BITS) | _milliseconds(times["second"])
    return [column.astype(">i8").tobytes() for column in (_milliseconds(times["first"]), user_and_second)]


def _milliseconds(times: Times) -> Integers:
    return np.where(times == NEVER, 0, np.maximum(times // 1000, 1))


def _microseconds(stored: Integers) -> Times:
    return np.where(stored, stored * 1000, NEVER)
