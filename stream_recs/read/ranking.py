"""Items with their scores, as they pass from stage to stage."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from stream_recs.arrays import Floats, ItemNumbers, Mask, Scores
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Strategy


class Workings(NamedTuple):
    """How a strategy scored some candidates, which is kept to explain them."""

    strategy: Strategy
    candidates: Candidates
    values: Floats  # a row for each signal that was worked out; for finalists, their leads over the others
    weights: Floats


@dataclass(frozen=True, slots=True)
class Ranking:
    """The items are in no order: the page takes those with the highest scores."""

    items: ItemNumbers = field(default_factory=lambda: np.empty(0, np.intp))
    scores: Scores = field(default_factory=lambda: np.empty(0))
    workings: tuple[Workings, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    def only(self, kept: Mask) -> Self:
        return replace(self, items=self.items[kept], scores=self.scores[kept])

    def followed_by(self, later: "Ranking") -> "Ranking":
        """Both rankings, with the later one's scores lowered until they are all below these."""
        if not len(self):
            return later
        lowered = later.scores + min(self.scores.min() - later.scores.max(initial=-np.inf) - 1, 0)
        return Ranking(
            np.append(self.items, later.items), np.append(self.scores, lowered), self.workings + later.workings
        )
