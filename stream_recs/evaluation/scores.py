"""The measures, with error bars that allow for one user's questions being alike."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from msgspec import Struct

from stream_recs.arrays import Floats, Mask
from stream_recs.evaluation.trial import TOP, Answered

_GROUPS = 20
_T_QUANTILE = 2.09  # Student's t for 95% with that many groups


class Estimate(Struct, frozen=True):
    value: float
    error: float | None  # half of the 95% interval; None where there are too few users to tell

    def __str__(self) -> str:
        error = "?" if self.error is None else f"{self.error:.3f}"
        return f"{self.value:.3f} ± {error}"


class ListScores(Struct, frozen=True):
    hit_rate: Estimate
    ndcg: Estimate
    coverage: Estimate  # the share of the log's items that were listed at least once


class RatingScores(Struct, frozen=True):
    mae: Estimate
    rmse: Estimate


def list_scores(answers: Sequence[Answered], strategy: str, items: int) -> ListScores:
    gains = 1 / np.log2(np.arange(TOP) + 2)
    best_gains = np.array([gains[: len(one.question.right)].sum() for one in answers])
    ndcg = _hits(answers, strategy) @ gains / best_gains

    def coverage(chosen: Mask) -> float:
        return len({item for one in compress(answers, chosen) for item in one.lists[strategy]}) / items

    return ListScores(hit_rate(answers, strategy), mean_of(answers, ndcg), _estimate(answers, coverage))


def hit_rate(answers: Sequence[Answered], strategy: str) -> Estimate:
    """The share of the lists that held a right answer."""
    return mean_of(answers, _hits(answers, strategy).max(axis=1))


def rating_scores(answers: Sequence[Answered], strategy: str) -> RatingScores:
    errors = np.array([one.errors[strategy] for one in answers])
    return RatingScores(
        mean_of(answers, abs(errors)), _estimate(answers, lambda chosen: np.sqrt((errors[chosen] ** 2).mean()))
    )


def _hits(answers: Sequence[Answered], strategy: str) -> Floats:
    """A row for each list, with 1 where it had a right answer."""
    hits = np.zeros((len(answers), TOP))
    for row, one in zip(hits, answers, strict=True):
        listed = one.lists[strategy]
        row[: len(listed)] = [item in one.question.right for item in listed]
    return hits


def mean_of(answers: Sequence[Answered], values: Floats) -> Estimate:
    return _estimate(answers, lambda chosen: values[chosen].mean())


def _estimate(answers: Sequence[Answered], measure: Callable[[Mask], float]) -> Estimate:
    """The jackknife: how much the measure moves as each group of users is left out in turn."""
    _, user = np.unique([one.question.user for one in answers], return_inverse=True)
    value = float(measure(np.ones(len(user), bool)))
    groups = min(_GROUPS, int(user.max()) + 1)
    if groups < _GROUPS // 2:
        return Estimate(value, None)
    without = [measure(user % groups != group) for group in range(groups)]
    return Estimate(value, float(_T_QUANTILE * np.sqrt((groups - 1) * np.var(without))))
