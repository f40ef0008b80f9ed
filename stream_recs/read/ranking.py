"""Items with their scores, as they pass from stage to stage."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from stream_recs.arrays import Floats, Indexes, ItemNumbers, Mask, Scores
from stream_recs.arrays.grouping import leading
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Strategy

_GAP = 0.01  # between a ranking and the one that follows it
_NO_ITEMS = np.empty(0, np.intp)
_NO_SCORES = np.empty(0)


def just_below(score: float) -> float:
    return score - 1e-9 * (abs(score) or 1)


class Workings(NamedTuple):
    """How a strategy scored some candidates, which is kept to explain them."""

    strategy: Strategy
    candidates: Candidates
    weights: Floats
    are_finalists: bool = False  # if so, they had the costly signals too, and only their leads explain them


class Note(NamedTuple):
    """What one of the site's rules did to an item, for its explanation."""

    text: str
    public_text: str = ""  # for a browser, where the text would show a condition or an attribute


@dataclass(frozen=True, slots=True)
class Ranking:
    """The items are in no order: the page takes those with the highest scores."""

    items: ItemNumbers = field(default_factory=lambda: _NO_ITEMS)
    scores: Scores = field(default_factory=lambda: _NO_SCORES)
    workings: tuple[Workings, ...] = ()
    notes: tuple[tuple[Note, ItemNumbers], ...] = ()  # each with the items that it is about

    def __len__(self) -> int:
        return len(self.items)

    def only(self, kept: Mask | Indexes) -> Self:
        return replace(self, items=self.items[kept], scores=self.scores[kept])

    def without(self, indexes: Sequence[int] | Indexes) -> Self:
        return self.only(np.delete(np.arange(len(self)), indexes))

    def best(self, count: int, names: list[str]) -> Indexes:
        """The indexes of the best items in order, ties by id."""
        if not count:
            return np.empty(0, np.intp)
        leaders = leading(self.scores, count)
        ids = map(names.__getitem__, self.items.take(leaders).tolist())
        keys = list(zip((-self.scores.take(leaders)).tolist(), ids, leaders.tolist(), strict=True))
        return np.array([index for _, _, index in heapq.nsmallest(count, keys)], np.intp)

    def with_item_at(self, rank: int, item: int, names: list[str]) -> Self:
        """With one more item, which follows the best `rank` of these. Any that tie with those are lowered a little."""
        best = self.best(rank, names)
        score = just_below(float(self.scores[best[-1]]))
        is_follower = np.ones(len(self), bool)
        is_follower[best] = False
        excess = max(self.scores[is_follower].max(initial=-np.inf) - just_below(score), 0)
        return replace(
            self, items=np.append(self.items, item), scores=np.append(self.scores - excess * is_follower, score)
        )

    @property
    def ceiling_of_followers(self) -> float:
        return float(self.scores.item(self.scores.argmin())) - _GAP

    def followed_by(self, later: "Ranking") -> "Ranking":
        """Both rankings. The later one's scores go just below these, and closer together, within a boost's reach."""
        if not len(self):
            return later
        lowered = self.ceiling_of_followers - np.log1p(later.scores.max(initial=-np.inf) - later.scores)
        return Ranking(
            np.append(self.items, later.items), np.append(self.scores, lowered), self.workings + later.workings
        )
