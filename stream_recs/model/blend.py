"""The weights of `auto`'s signals, which learn from one user's choice at a time.

The chance that a user picks an item is the softmax of its score. After each example the weights take one Newton step,
scaled by the precision that all earlier ones have built up. That needs hundreds of examples where plain gradient
descent needs tens of thousands. A signal's weight is itself a linear function of some features of the user.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stream_recs.arrays import Floats, Indexes, Mask, Scores

_PRIOR_PRECISION = 10.0
_LUCK = 0.01  # an answer with a smaller chance than this was not foreseen, and teaches little
_MOST_ANSWERS = 4  # an example with more counts as this many
_MEMORY = 2000  # examples; older ones fade, so that the weights can follow a site that changes
_SURPRISE = 0.3  # how much of an example's own gradient counts as curvature, which bounds the step for an odd choice


@dataclass(frozen=True, slots=True, eq=False)
class Weights:
    features: tuple[str, ...]
    signals: tuple[str, ...]
    values: Floats  # a row for each feature, a column for each signal
    examples: int = 0  # that they have learned from

    def updated_from(self, learned: "Weights") -> Self:
        """These weights, with the learned value of each that has one under the same names."""
        own, theirs = self.matches(learned)
        values = self.values.copy()
        values.flat[own] = learned.values.flat[theirs]
        return replace(self, values=values, examples=learned.examples)

    def matches(self, other: "Weights") -> tuple[Indexes, Indexes]:
        """The flat indexes, here and in the other, of the weights that both have."""
        if (self.features, self.signals) == (other.features, other.signals):
            return np.arange(self.values.size), np.arange(self.values.size)
        theirs = {names: index for index, names in enumerate(other._names())}
        pairs = [(index, theirs[names]) for index, names in enumerate(self._names()) if names in theirs]
        own_indexes, their_indexes = np.array(pairs, np.intp).reshape(-1, 2).T
        return own_indexes, their_indexes

    def _names(self) -> list[tuple[str, str]]:
        return [(feature, signal) for feature in self.features for signal in self.signals]


@dataclass(frozen=True, slots=True)
class Blend:
    weights: Weights
    precision: Floats  # the inverse covariance of the flattened weights

    @classmethod
    def starting_from(cls, weights: Weights) -> Self:
        return cls(weights, np.eye(weights.values.size) * _PRIOR_PRECISION)

    def updated_from(self, learned: "Blend") -> Self:
        """This blend, with all that was learned of the weights that it has too."""
        own, theirs = self.weights.matches(learned.weights)
        precision = self.precision.copy()
        precision[np.ix_(own, own)] = learned.precision[np.ix_(theirs, theirs)]
        return type(self)(self.weights.updated_from(learned.weights), precision)

    def trained(self, features: Floats, signals: Floats, scores: Scores, is_answer: Mask, is_learned: Mask) -> Self:
        """The blend after a user with these features picked some of the items that had these signals and scores.

        Only the weights that `is_learned` marks may move.
        """
        weights = replace(self.weights, examples=self.weights.examples + 1)
        if not is_answer.any():
            return replace(self, weights=weights)
        chance = np.exp(scores - scores.max())
        chance /= chance.sum()
        centred = signals - (signals @ chance)[:, None]
        foreseen = chance[is_answer] / (chance[is_answer] + _LUCK) + 1e-30
        slope = centred[:, is_answer] @ foreseen / foreseen.sum()
        worth = foreseen.mean() * min(len(foreseen), _MOST_ANSWERS)
        curvature = (1 - _SURPRISE) * (centred * chance) @ centred.T + _SURPRISE * np.outer(slope, slope)

        free = is_learned.ravel()
        precision = self.precision * (1 - 1 / _MEMORY)
        precision += worth * np.kron(np.outer(features, features), curvature) * np.outer(free, free)
        precision.flat[:: len(precision) + 1] += _PRIOR_PRECISION / _MEMORY
        step = np.linalg.solve(precision, worth * np.outer(features, slope).ravel() * free)
        return type(self)(replace(weights, values=weights.values + step.reshape(weights.values.shape)), precision)
