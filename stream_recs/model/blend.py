"""A blend of signals that learns from one choice at a time.

The chance that a user picks an item is the softmax of its score. After each lesson the weights take one Newton step,
scaled by how certain all earlier lessons have made them, which needs hundreds of lessons where plain gradient
descent needs tens of thousands. A signal's weight is itself a linear function of the user's state.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_recs.arrays import Array

_FIRST_CERTAINTY = 8.0
_MEMORY = 2000  # lessons; older ones fade, so that the weights can follow a site that changes
_SURPRISE = 0.3  # how much of a lesson's own gradient counts as curvature, which bounds the step for an odd choice


@dataclass(frozen=True, slots=True)
class Blend:
    weights: Array  # by part of the state, then by signal
    certainty: Array  # the inverse covariance of the flattened weights

    @classmethod
    def starting_from(cls, weights: Array) -> Self:
        return cls(weights, np.eye(weights.size) * _FIRST_CERTAINTY)

    def taught(self, state: Array, signals: Array, scores: Array, chosen: int) -> Self:
        """The blend after a user in this `state` picked one of some items, which had these signals and scores."""
        chance = np.exp(scores - scores.max())
        chance /= chance.sum()
        centred = signals - (signals @ chance)[:, None]
        slope = centred[:, chosen]
        curvature = (1 - _SURPRISE) * (centred * chance) @ centred.T + _SURPRISE * np.outer(slope, slope)

        certainty = self.certainty * (1 - 1 / _MEMORY) + np.kron(np.outer(state, state), curvature)
        certainty.flat[:: len(certainty) + 1] += _FIRST_CERTAINTY / _MEMORY
        step = np.linalg.solve(certainty, np.outer(state, slope).ravel())
        return type(self)(self.weights + step.reshape(self.weights.shape), certainty)
