"""The measures, with error bars that allow for one user's questions being alike."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct

from stream_recs.arrays import Array
from stream_recs.evaluation.trial import TOP, Answered

_GROUPS = 20
_T_QUANTILE = 2.09  # Student's t for 95% with that many groups


class Estimate(Struct, frozen=True):
    value: float
    error: float | None  # half of the 95% interval; None where there are too few users to tell

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {'?' if self.error is None else f'{self.error:.3f}'}"


class ListScores(Struct, frozen=True):
    hit_rate: Estimate
    ndcg: Estimate
    coverage: Estimate  # the share of the log's items that were listed at least once


class RatingScores(Struct, frozen=True):
    mae: Estimate
    rmse: Estimate


def list_scores(answers: Sequence[Answered], strategy: str, truth: Array, items: int) -> ListScores:
    rank = ranks(answers, strategy, truth)
    gain = np.where(rank < TOP, 1 / np.log2(rank + 2), 0)

    def coverage(chosen: Array) -> float:
        return (
            len(set(chain.from_iterable(answers[at].lists[strategy] for at in np.flatnonzero(chosen).tolist()))) / items
        )

    return ListScores(mean_of(answers, rank < TOP), mean_of(answers, gain), _estimate(answers, coverage))


def rating_scores(answers: Sequence[Answered], strategy: str) -> RatingScores:
    errors = np.array([one.errors[strategy] for one in answers])
    return RatingScores(
        mean_of(answers, abs(errors)), _estimate(answers, lambda chosen: np.sqrt((errors[chosen] ** 2).mean()))
    )


def ranks(answers: Sequence[Answered], strategy: str, truth: Array) -> Array:
    """Where each question's true item stood in the list, from 0; TOP if it was not there."""
    lists = ((one.lists[strategy], truth[one.question.index]) for one in answers)
    return np.array([listed.index(item) if item in listed else TOP for listed, item in lists])


def mean_of(answers: Sequence[Answered], values: Array) -> Estimate:
    return _estimate(answers, lambda chosen: values[chosen].mean())


def _estimate(answers: Sequence[Answered], measure: Callable[[Array], float]) -> Estimate:
    """The jackknife: how much the measure moves as each group of users is left out in turn."""
    _, user = np.unique([one.question.user for one in answers], return_inverse=True)
    value = float(measure(np.ones(len(user), bool)))
    groups = min(_GROUPS, int(user.max()) + 1)
    if groups < _GROUPS // 2:
        return Estimate(value, None)
    without = [measure(user % groups != group) for group in range(groups)]
    return Estimate(value, float(_T_QUANTILE * np.sqrt((groups - 1) * np.var(without))))
