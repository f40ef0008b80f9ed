"""Simulated experiments, read after every 100 users."""

import pytest

from benchmarks.experiments import OUTCOMES, users_at_first_winner


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_equal_variants_seldom_name_a_winner(outcome, share):
    found = [users_at_first_winner(outcome, 1, share, 5000, seed) for seed in range(500)]
    assert sum(users is not None for users in found) <= 0.05 * len(found)


def test_a_real_lift_is_found():
    assert all(users_at_first_winner("Clicks", 1.5, 0.5, 10_000, seed) for seed in range(20))
