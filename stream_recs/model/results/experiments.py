"""An experiment's sums. A user belongs to the variant that they met first, with all that they have done since."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_recs.api.list_ids import Arm
from stream_recs.api.rule import Rule
from stream_recs.arrays import Array, Integers, Owners, Records, Times
from stream_recs.arrays.grouping import among, run_heads
from stream_recs.model.facts import Facts, are_positive
from stream_recs.model.results.credit import Credit
from stream_recs.model.results.terms import Measure, Terms
from stream_recs.model.trails import pair_keys


class _Enrolments(NamedTuple):
    """One for each user and experiment."""

    owner: Owners
    arm: Integers
    time: Times

    def totals(self, owner: Owners, time: Times, amounts: Array) -> Array:
        """For each enrolment, the sum of its user's amounts from its time on."""
        keys = owner + 1j * time  # which NumPy orders by owner and then by time
        order = keys.argsort()
        keys = keys.take(order)
        so_far = np.concatenate([np.zeros(1, amounts.dtype), amounts.take(order).cumsum()])
        starts = keys.searchsorted(self.owner + 1j * self.time)
        ends = keys.searchsorted(self.owner + 0.5)  # which lies between this owner's keys and the next one's
        sums: Array = so_far.take(ends) - so_far.take(starts)
        return sums


def experiment_terms(days: Records, credit: Credit, facts: Facts, rule: Rule) -> Iterator[Terms]:
    enrolled = _enrolments(days, credit.clicks)
    if not len(enrolled.arm):
        return
    yield Terms(Measure.ENROLLED, enrolled.arm, 1)
    yield from _with_squares(Measure.ALL_CLICKS, enrolled, _clicks(enrolled, credit.clicks, facts, rule))
    purchases = credit.purchases
    if not len(purchases):
        return
    owner = purchases["owner"]
    time = purchases["time"]
    yield from _with_squares(
        Measure.ALL_PURCHASES, enrolled, enrolled.totals(owner, time, np.ones(len(owner), np.int64))
    )
    for currency in set(purchases["currency"].tolist()):
        revenues = enrolled.totals(owner, time, np.where(purchases["currency"] == currency, credit.revenues, 0))
        yield from _with_squares(Measure.ALL_REVENUE, enrolled, revenues, currency)


def _enrolments(days: Records, clicks: Records) -> _Enrolments:
    owner, arm, time = (np.append(days[name], clicks[name]) for name in ("owner", "arm", "time"))
    experiment, variant = np.divmod(arm, 1 << Arm.EXPERIMENT_SHIFT)
    met = np.flatnonzero(variant)
    met = met[np.lexsort((variant[met], time[met], experiment[met], owner[met]))]
    first = met[run_heads(owner[met]) | run_heads(experiment[met])]
    return _Enrolments(owner[first], arm[first], time[first])


def _clicks(enrolled: _Enrolments, clicks: Records, facts: Facts, rule: Rule) -> Array:
    """The clicks from any list, and one for each other item that the user has taken to."""
    facts = facts[are_positive(facts, rule)]
    heads = np.flatnonzero(run_heads(facts.pair))
    pairs = facts.pair.take(heads)
    latest = np.maximum.reduceat(facts.time, heads)
    # An item counts at its latest time, unless one of the clicks on it counts too.
    click_pairs = pair_keys(clicks)
    last_clicks = np.flatnonzero(run_heads(click_pairs[::-1])[::-1] & among(click_pairs, pairs))
    cancelled = np.minimum(clicks["time"][last_clicks], latest.take(pairs.searchsorted(click_pairs[last_clicks])))
    return enrolled.totals(
        np.concatenate([clicks["owner"], facts.owner.take(heads), clicks["owner"][last_clicks]]),
        np.concatenate([clicks["time"], latest, cancelled]),
        np.repeat([1, 1, -1], [len(clicks), len(pairs), len(last_clicks)]),
    )


def _with_squares(measure: Measure, enrolled: _Enrolments, totals: Array, detail: int = 0) -> Iterator[Terms]:
    yield Terms(measure, enrolled.arm, totals, detail=detail)
    yield Terms(measure.squared, enrolled.arm, totals * totals, detail=detail)
