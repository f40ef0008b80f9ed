"""Evidence: the facts read per user and item, with refunds taken into account."""

from functools import cached_property

import numpy as np

from stream_recs.arrays import Floats, Mask, Times
from stream_recs.arrays.grouping import run_heads
from stream_recs.model.facts import OCCASIONS_KEPT, UNIT, Facts, Kind

NEVER = np.iinfo(np.int64).min


class Evidence:
    """Columns with one entry per (owner, item), in that order."""

    def __init__(self, facts: Facts) -> None:
        heads = run_heads(facts.pair)
        self.facts = facts
        self._kind = facts.kind
        self._heads = heads.nonzero()[0]
        self._present = set(np.bincount(self._kind).nonzero()[0].tolist())
        self.owner = facts.owner[self._heads]
        self.item = facts.item[self._heads]
        self.entry_of_fact = np.add.accumulate(heads, dtype=np.intp) - 1
        last_touch = np.maximum.reduceat(2 * facts.time + facts.undated, self._heads)
        self.time: Times = last_touch >> 1
        self.undated: Mask = last_touch & 1 > 0  # whether the last touch was a row with no time
        self.turn = np.maximum.reduceat(facts.turn, self._heads)

    def __len__(self) -> int:
        return len(self._heads)

    def any(self, *kinds: int) -> bool:
        """Whether any entry has a fact of these kinds. Most logs use few kinds, so the rest cost nothing."""
        return not self._present.isdisjoint(kinds)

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
        stands = self._of(Kind.WORD) & ~self._cancelled
        word = np.full(len(self), np.nan)
        word[self.entry_of_fact[stands]] = self.facts.amount[stands]
        return word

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
