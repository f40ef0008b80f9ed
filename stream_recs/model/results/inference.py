"""Intervals that stay valid however often they are read.

They are confidence sequences from a normal mixture (Robbins, 1970), with estimated variances (Waudby-Smith and others,
2024). After n users, an interval is the estimate ± its standard error times

    √((1 + m/n) · (ln(1 + n/m) + 2 ln(1/alpha)))

which is about 3 to 3.5 where a single look would take 1.96.
"""

import math
from collections.abc import Mapping
from itertools import permutations
from typing import NamedTuple

ALPHA = 0.05
FEWEST_USERS = 20  # in each variant, before there is an interval
_SPLIT_ALPHA = 0.001
_MIXTURE_USERS = 200  # m. The intervals are tightest at about ten times as many.


class Sample(NamedTuple):
    """One variant's users, and the sums of their outcomes and of the squares of those."""

    users: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.users if self.users else 0

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0) / max(self.users - 1, 1)


def interval(one: Sample, other: Sample, variants: int) -> tuple[float, float] | None:
    """For the first's mean less the other's. Those of all pairs of this many variants hold together, at 95%."""
    if min(one.users, other.users) < FEWEST_USERS:
        return None
    both = Sample(one.users + other.users, one.total + other.total, one.squares + other.squares)
    # The pooled variance serves where a small variant has not yet met the large orders that the other has.
    pooled = both.variance * (1 / one.users + 1 / other.users)
    separate = one.variance / one.users + other.variance / other.users
    pairs = variants * (variants - 1) / 2
    margin = math.sqrt(max(pooled, separate)) * _boundary(both.users, ALPHA / pairs)
    return one.mean - other.mean - margin, one.mean - other.mean + margin


def winner(samples: Mapping[str, Sample]) -> str | None:
    """The variant that is soundly better than each of the others."""
    unbeaten = set(samples)
    for name, other in permutations(samples, 2):
        low, _ = interval(samples[name], samples[other], len(samples)) or (0, 0)
        if low <= 0:
            unbeaten.discard(name)
    return unbeaten.pop() if unbeaten and len(samples) > 1 else None


def is_split_off(users: Mapping[str, int], shares: Mapping[str, float]) -> bool:
    """Whether the variants' users are further from their shares than chance explains."""
    total = sum(users.values())
    if not total:
        return False
    for name, count in users.items():
        expected = total * shares[name] / sum(shares.values())
        deviation = math.sqrt(expected * (1 - expected / total))
        if abs(count - expected) > 1 + deviation * _boundary(total, _SPLIT_ALPHA / len(users)):
            return True
    return False


def _boundary(users: int, alpha: float) -> float:
    return math.sqrt((1 + _MIXTURE_USERS / users) * (math.log1p(users / _MIXTURE_USERS) - 2 * math.log(alpha)))
