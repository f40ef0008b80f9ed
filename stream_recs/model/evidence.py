"""Evidence: the facts read per user and item, with refunds taken into account."""

from functools import cached_property

import numpy as np

from stream_recs.arrays import Floats, Indexes, Integers, ItemNumbers, Mask, Owners, Times
from stream_recs.arrays.grouping import maxima_by, run_heads
from stream_recs.arrays.kernels import kernel
from stream_recs.model.facts import OCCASIONS_KEPT, UNIT, Facts, Kind

NEVER = np.iinfo(np.int64).min
_WORD = Kind.WORD.value


class Evidence:
    """Columns with one entry per (owner, item), in that order."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.undated: Mask  # whether the last touch was a row with no time
        self._kind = facts.kind
        self.kinds = set(np.bincount(self._kind).nonzero()[0].tolist())
        columns = _entries(facts.pair, facts.time, facts.turn, facts.undated)
        self._heads, self.entry_of_fact, self.owner, self.item, self.time, self.turn, self.undated = columns

    def __len__(self) -> int:
        return len(self._heads)

    def any(self, *kinds: int) -> bool:
        """Whether any entry has a fact of these kinds. Most logs use few kinds, so the rest cost nothing."""
        return not self.kinds.isdisjoint(kinds)

    def has(self, kind: int) -> Mask:
        return self._sum(self._of(kind), 1) > 0

    def total(self, kind: int) -> Floats:
        return self._sum(self._of(kind), self.facts.amount) / UNIT

    def latest(self, kind: int) -> Times:
        return np.maximum.reduceat(np.where(self._of(kind), self.facts.time, NEVER), self._heads)

    @property
    def visits(self) -> Floats:
        return np.minimum(self.total(Kind.VISIT), OCCASIONS_KEPT)

    @property
    def skips(self) -> Floats:
        skips: Floats = self.total(Kind.SKIP) + self.total(Kind.ABANDONED)
        return skips

    @property
    def purchases(self) -> Floats:
        """The occasions of purchase that no refund has cancelled."""
        return np.minimum(self._sum(self._of(Kind.PURCHASE) & ~self._cancelled, 1), OCCASIONS_KEPT)

    @property
    def gifts(self) -> Floats:
        return np.minimum(self._sum(self._of(Kind.GIFT) & ~self._cancelled, 1), OCCASIONS_KEPT)

    @property
    def further_gifts(self) -> Floats:
        return np.maximum(self.gifts - 1, 0)

    @property
    def saves(self) -> Floats:
        """1 or less: saving again says no more."""
        return np.minimum(self.total(Kind.SAVE), 1)

    def spans(self, span: int) -> bool:
        """Whether the earliest and the latest fact are further apart than this."""
        return bool(np.ptp(self.facts.time) > span)

    def shelved(self, span: int) -> Mask:
        """Marks what was saved or bought this long before its owner's latest event, and hardly played since.

        It marks nothing of an owner who has no plays at all, since their items may not be of a kind that is played.
        """
        heads = run_heads(self.owner)
        owners = np.cumsum(heads) - 1
        played = self.latest(Kind.PLAY)
        starts = np.flatnonzero(heads)
        latest = np.maximum.reduceat(self.time, starts)[owners]
        last_play = np.maximum.reduceat(played, starts)[owners]
        acquired = np.maximum(self.latest(Kind.SAVE), self.latest(Kind.PURCHASE))
        hardly_played = (self.total(Kind.PLAY) < 2) | (played < acquired)
        shelved: Mask = (last_play != NEVER) & (acquired < latest - span) & hardly_played
        return shelved

    @property
    def word(self) -> Floats:
        """The latest explicit word, or NaN where there is none or a refund has cancelled it."""
        return _words(self._kind, self._cancelled, self.facts.amount, self.entry_of_fact, len(self._heads))

    @property
    def stands(self) -> Mask:
        """Marks all facts but the purchases and words that a refund has cancelled."""
        if not self.any(Kind.REFUND):
            return np.ones(len(self.facts), bool)
        return ~(self._cancelled & (self._of(Kind.PURCHASE) | self._of(Kind.GIFT) | self._of(Kind.WORD)))

    @cached_property
    def _cancelled(self) -> Mask:
        """Marks the facts from before a refund that brought the refunded units up to all those bought by then."""
        if not self.any(Kind.REFUND):
            return np.zeros(len(self.facts), bool)
        time = self.facts.time
        amount = self.facts.amount
        last_refund = self.latest(Kind.REFUND)[self.entry_of_fact]
        bought = (self._of(Kind.PURCHASE) | self._of(Kind.GIFT)) & (time <= last_refund)
        all_returned = self._sum(self._of(Kind.REFUND), amount) >= self._sum(bought, amount)
        cancelled: Mask = all_returned[self.entry_of_fact] & (bought | (time < last_refund))
        return cancelled

    def _of(self, kind: int) -> Mask:
        marks: Mask = self._kind == int(kind)  # NumPy is slow to take an enum
        return marks

    def _sum(self, chosen: Mask, amounts: Floats | int) -> Floats:
        sums = np.bincount(self.entry_of_fact, chosen * amounts, len(self))
        return sums.astype(np.float64, copy=False)


@kernel("int64[:] int64[:] int64[:] bool_[:]")
def _entries(
    pair: Integers, time: Times, turn: Integers, undated: Mask
) -> tuple[Indexes, Indexes, Owners, ItemNumbers, Times, Integers, Mask]:
    """Each entry's first fact and each fact's entry; then the entries' columns."""
    is_head = run_heads(pair)
    heads = is_head.nonzero()[0]
    entry = is_head.cumsum() - 1
    last_touch = maxima_by(entry, 2 * time + undated, len(heads))
    last_turn = maxima_by(entry, turn, len(heads))
    key = pair[heads]
    return heads, entry, key >> 32, key & 0xFFFF_FFFF, last_touch >> 1, last_turn, last_touch & 1 > 0


@kernel("int64[:] bool_[:] float64[:] int64[:] int64")
def _words(kind: Integers, is_cancelled: Mask, amount: Floats, entry_of_fact: Indexes, entries: int) -> Floats:
    stands = ((kind == _WORD) & ~is_cancelled).nonzero()[0]
    word = np.full(entries, np.nan)
    word[entry_of_fact[stands]] = amount[stands]
    return word
