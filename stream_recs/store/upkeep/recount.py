"""Tables summed from zero. Their deltas wait compressed, and are taken out for a share of the rows at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stream_recs.arrays import Indexes, Mask
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Delta
from stream_recs.store.tables import journal

_SHARE_BYTES = 128 << 20


class Share(NamedTuple):
    """One of some equal parts of a table's rows."""

    number: int
    of: int

    def holds(self, rows: Indexes) -> Mask:
        marks: Mask = rows % self.of == self.number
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
        """The delta that takes this share of the table's rows from zero to their sums."""
        return journal.total([_entry_of_share(packed, table, share) for packed in self._packed[table]], table)


def _entry_of_share(packed: bytes, table: Table, share: Share) -> journal.Entry:
    delta = journal.total([journal.unpacked(packed)], table)
    if share.of > 1:
        delta = delta.where(share.holds(delta.left.columns))
    return journal.entry_of({table: delta})
