"""Tables summed from zero. Their deltas wait compressed, and are taken out for a share of the rows at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stream_recs.arrays import Array
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Delta
from stream_recs.store.tables import journal

_SHARE_BYTES = 128 << 20


class Share(NamedTuple):
    number: int
    of: int

    def holds(self, rows: Array) -> Array:
        marks: Array = rows % self.of == self.number
        return marks


class Recount:
    def __init__(self) -> None:
        self._packed: defaultdict[Table, list[bytes]] = defaultdict(list)
        self._bytes: Counter[Table] = Counter()

    def add(self, deltas: Mapping[Table, Delta]) -> None:
        for table, delta in deltas.items():
            packed, size = journal.packed({table: delta})
            self._packed[table].append(packed)
            self._bytes[table] += size

    def shares(self, table: Table) -> Iterator[Share]:
        count = self._bytes[table] // _SHARE_BYTES + 1
        return (Share(number, count) for number in range(count))

    def total(self, table: Table, share: Share) -> Delta:
        def part(packed: bytes) -> journal.Entry:
            delta = journal.total([journal.unpacked(packed)], table)
            return journal.entry_of({table: delta.where(share.holds(delta.left.columns)) if share.of > 1 else delta})

        return journal.total(list(map(part, self._packed[table])), table)
