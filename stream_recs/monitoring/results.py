"""Prometheus metrics of what lists earned. They are gauges, since a refund or an erasure lowers them."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from stream_recs.api.events.money import currency_code
from stream_recs.api.list_ids import Arm
from stream_recs.model.results.terms import MONEY_SCALE, Measure
from stream_recs.read.experiments import experiment_of
from stream_recs.read.reports import main_currency, results_of
from stream_recs.store import placements
from stream_recs.store.namespace import Namespace

_ALL_BUT_USERS = f"[^{Measure.USERS:x}]"  # which are most of the stored fields


def of_results(namespace: Namespace, currency: str | None) -> Iterator[Metric]:
    """By placement and variant. The variant is "" for the lists outside the running experiment."""
    saved = placements.read(namespace.home).values()
    results = results_of(namespace, measures=_ALL_BUT_USERS)
    names = {Arm.of(name).placement: name for name in ("", *(placement.name for placement in saved))}
    variants: dict[int, str] = {placement.arm_of(name): name for placement in saved for name in placement.variants}
    sums: dict[int, Counter[tuple[str, ...]]] = {measure: Counter() for measure in Measure}
    for count, amount in results.items():
        name = names.get(Arm(count.arm).placement)
        if name is not None:
            sums[count.measure][name, variants.get(count.arm, ""), currency_code(count.detail) or ""] += amount

    for measure in (Measure.IMPRESSIONS, Measure.CLICKS, Measure.PURCHASES, Measure.REVENUE):
        is_money = measure is Measure.REVENUE
        labels = ["placement", "variant", "currency"] if is_money else ["placement", "variant"]
        gauge = GaugeMetricFamily(f"stream_recs_list_{measure.name.lower()}", "Credited to lists.", labels=labels)
        for values, amount in sums[measure].items():
            gauge.add_metric(values[: len(labels)], amount / MONEY_SCALE if is_money else amount)
        yield gauge

    split = GaugeMetricFamily(
        "stream_recs_experiment_split_off", "Whether its users are off their shares.", labels=["placement"]
    )
    for placement in saved:
        if placement.variants:
            experiment = experiment_of(placement, results, main_currency(results, currency))
            split.add_metric([placement.name], experiment.split_is_off)
    yield split
