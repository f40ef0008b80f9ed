"""Simulated experiments that are read after every 100 users: how often a winner is named in error, and how soon."""

import numpy as np

from benchmarks import report
from stream_recs.model.results.inference import Sample, winner

RUNS = 500
USERS_PER_READ = 100


def _revenues(chance: np.random.Generator, users: int, lift: np.ndarray) -> np.ndarray:
    """One order in 200 is a hundred times as large."""
    sizes = chance.lognormal(3.5, 0.8, users) * np.where(chance.random(users) < 0.005, 100, 1)
    return (chance.random(users) < 0.05 * lift) * sizes


OUTCOMES = {  # what each user does, given their lift
    "Clicks": lambda chance, users, lift: chance.poisson(chance.gamma(1, 1, users) * lift),
    "Purchases, by 5% of users": lambda chance, users, lift: chance.random(users) < 0.05 * lift,
    "Revenue, with a few very large orders": _revenues,
}


def users_at_first_winner(outcome: str, lift: float, share: float, users: int, seed: int) -> int | None:
    """The variant b has this share of the users, and this lift."""
    chance = np.random.default_rng(seed)
    in_b = chance.random(users) < share
    outcomes = OUTCOMES[outcome](chance, users, np.where(in_b, lift, 1)).astype(float)
    samples = []
    for is_own in (~in_b, in_b):
        sums = (
            column.reshape(-1, USERS_PER_READ).sum(axis=1).cumsum()
            for column in (is_own, is_own * outcomes, is_own * outcomes**2)
        )
        samples.append(map(Sample, *(column.tolist() for column in sums)))
    for read, (a, b) in enumerate(zip(*samples, strict=True), 1):
        if winner({"a": a, "b": b}):
            return read * USERS_PER_READ
    return None


def main() -> None:
    rows = []
    for outcome in OUTCOMES:
        row = [outcome]
        for share in (0.5, 0.1):
            errors = sum(bool(users_at_first_winner(outcome, 1, share, 50_000, seed)) for seed in range(RUNS))
            row.append(f"{errors / RUNS:.1%}")
        most = 500_000 if "Revenue" not in outcome else 20_000_000
        needed = sorted(users_at_first_winner(outcome, 1.1, 0.5, most, seed) or most for seed in range(20))
        rows.append([*row, *(report.figure(needed[index]) for index in (10, 16))])
    header = (
        "Goal",
        "False winners, split 50:50",
        "Split 90:10",
        "Users to find a lift of 10%, half the time",
        "4 times in 5",
    )
    report.publish("experiments", report.table(header, rows))


if __name__ == "__main__":
    main()
