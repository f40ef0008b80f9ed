"""Judges a placement's experiment, in figures and in words."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np

from stream_recs.api.placements import SavedPlacement
from stream_recs.api.reports import Experiment, VariantOutcome
from stream_recs.model.results import inference
from stream_recs.model.results.inference import Sample
from stream_recs.model.results.terms import MONEY_SCALE, Count, Measure, Results

_MEASURES = {"clicks": Measure.ALL_CLICKS, "purchases": Measure.ALL_PURCHASES, "revenue": Measure.ALL_REVENUE}


def experiment_of(
    placement: SavedPlacement, results: Results, currency: int | None, ended: str | None = None
) -> Experiment:
    """Each variant is compared with the first. `currency` is the number of the main one, if that is known."""
    goal = placement.goal or "clicks"
    samples = {name: _sample(results, placement.arm_of(name), goal, currency) for name in placement.variants}
    shares = {name: variant.share for name, variant in placement.variants.items()}
    is_split_off = inference.is_split_off({name: sample.users for name, sample in samples.items()}, shares)
    first = next(iter(samples.values()))
    outcomes = []
    for name, sample in samples.items():
        interval = None if sample is first else inference.interval(sample, first, len(samples))
        difference = None if sample is first else sample.mean - first.mean
        outcomes.append(VariantOutcome(name, shares[name], sample.users, sample.mean, difference, interval))

    winner = None
    if goal == "revenue" and currency is None:
        verdict = "There are several currencies, so name the one to judge by in the setting `currency`."
    elif is_split_off:
        verdict = "The users are not split as the shares say, so the result cannot be trusted: check that every variant reports its impressions."  # noqa: E501
    else:
        winner = inference.winner(samples)
        verdict = _verdict(goal, samples, winner, has_ended=ended is not None)
    return Experiment(goal, placement.started, outcomes, is_split_off, winner, verdict, ended)


def _sample(results: Results, arm: int, goal: str, currency: int | None) -> Sample:
    measure = _MEASURES[goal]
    details = {0, currency or 0} if goal == "revenue" else {0}
    scale = MONEY_SCALE if goal == "revenue" else 1
    total = sum(results.get(Count(arm, measure, 0, detail), 0) for detail in details)
    parts = [results.get(Count(arm, measure.squared, 0, detail), 0) for detail in details]
    # A user may have paid both with and without naming the currency. This is the most that the squares then come to.
    squares = sum(math.isqrt(one * other) for one, other in product(parts, parts))
    return Sample(results.get(Count(arm, Measure.ENROLLED), 0), total / scale, squares / scale**2)


def _verdict(goal: str, samples: Mapping[str, Sample], winner: str | None, *, has_ended: bool) -> str:
    if winner:
        best_other = max(sample.mean for name, sample in samples.items() if name != winner)
        return f"{winner} wins, with {_figure(samples[winner].mean)} in {goal} per user against {_figure(best_other)}."
    if min(sample.users for sample in samples.values()) < inference.FEWEST_USERS:
        return f"Too early to tell: each variant needs {inference.FEWEST_USERS} users who were shown it."
    return f"No winner{'' if has_ended else ' yet'}: the difference in {goal} per user could be chance."


def _figure(mean: float) -> str:
    return np.format_float_positional(mean, precision=3, fractional=False, trim="-")
