"""A placement's report, from the stored results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stream_recs.api import readers, reports, times
from stream_recs.api.errors import InputError
from stream_recs.api.events.money import UNREADABLE_CURRENCY, currency_code, currency_number
from stream_recs.api.list_ids import Arm
from stream_recs.api.placements import SavedPlacement
from stream_recs.api.queries import ReportQuery
from stream_recs.model.results.terms import MONEY_SCALE, Count, Measure, Results
from stream_recs.read.experiments import experiment_of
from stream_recs.store import placements
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.results import read_results


def results_of(namespace: Namespace, placement: int | None = None, measures: str = "*") -> Results:
    """The live and the fixed ones of all shards together."""
    total: Counter[Count] = Counter()
    for shard in namespace.shards:
        for part in read_results(shard.connection, shard.keys, placement, measures):
            total.update(part)
    return {count: amount for count, amount in total.items() if amount}


def main_currency(results: Results, named: str | None) -> int | None:
    """The number of the one that the settings name, or of the only one seen. None if that leaves it open."""
    if named:
        return currency_number(named.upper())
    seen = {count.detail for count in results if count.measure in (Measure.REVENUE, Measure.ALL_REVENUE)}
    known = seen - {0, currency_number(UNREADABLE_CURRENCY)}
    if len(known) > 1:
        return None
    return known.pop() if known else 0


def report(namespace: Namespace, query: ReportQuery, currency: str | None) -> reports.Report:
    namespace.home.state()  # which refuses a store that cannot be read now
    placement = placements.read(namespace.home).get(query.placement or "")
    results = results_of(namespace, Arm.of(query.placement).placement)
    if query.placement and not placement and not results:
        raise InputError(readers.complaint("placement", query.placement, "is unknown"))
    span = _Span.of(query)
    main = main_currency(results, currency)
    chosen = {count: amount for count, amount in results.items() if span.counts(count)}
    experiment = experiment_of(placement, results, main) if placement and placement.variants else None
    total = _total_row(query.placement, chosen, main)
    return reports.Report(
        placement=query.placement,
        variants=list(_variant_rows(placement, chosen, main)) if placement and placement.variants else [total],
        total=total,
        winner=experiment.winner if experiment else None,
        currency=currency_code(main or 0),
        days=_day_rows(chosen, main),
        experiment=experiment,
        past_experiments=placement.past if placement else [],
    )


class _Span(NamedTuple):
    """Whole days, in UTC."""

    first: int
    end: int

    @classmethod
    def of(cls, query: ReportQuery) -> "_Span":
        since = 0 if query.since is None else times.read_time(query.since)
        until = times.LATEST if query.until is None else times.read_time(query.until)
        if until < since:
            raise InputError("until: is before since")
        return cls(since // times.DAY, -(-until // times.DAY))

    def counts(self, count: Count) -> bool:
        """A user counts on the first of their days that the span holds."""
        if count.measure > Measure.USERS or not self.first <= count.day < self.end:
            return False
        return count.measure != Measure.USERS or not count.detail or count.day - count.detail < self.first


def _total_row(name: str | None, results: Results, main: int | None) -> reports.VariantRow:
    whole = Arm.of(name, variant=Arm.WHOLE)
    of_whole = {count: amount for count, amount in results.items() if count.arm == whole}
    return reports.VariantRow(None, _total(of_whole, Measure.USERS), *_earnings(results, main))


def _variant_rows(placement: SavedPlacement, results: Results, main: int | None) -> Iterable[reports.VariantRow]:
    """The lists that named no user have a row with no name."""
    for variant in (*placement.variants, None):
        own = {count: amount for count, amount in results.items() if count.arm == placement.arm_of(variant)}
        if variant or own:
            yield reports.VariantRow(variant, _total(own, Measure.USERS), *_earnings(own, main))


def _day_rows(results: Results, main: int | None) -> list[reports.DayRow]:
    by_day: dict[int, Results] = {}
    for count, amount in results.items():
        if count.measure != Measure.USERS:
            by_day.setdefault(count.day, {})[count] = amount
    return [
        reports.DayRow(times.write_time(day * times.DAY)[:10], *_earnings(by_day[day], main)) for day in sorted(by_day)
    ]


def _earnings(results: Results, main: int | None) -> tuple[int, int, int, float | None, dict[str, float]]:
    """Impressions, clicks, purchases, revenue, and that in other currencies. A price with none is in the main one."""
    by_currency: Counter[int] = Counter()
    for count, amount in results.items():
        if count.measure == Measure.REVENUE:
            by_currency[count.detail or main or 0] += amount
    revenue = None if main is None else by_currency.pop(main, 0) / MONEY_SCALE
    others = {currency_code(number) or "": amount / MONEY_SCALE for number, amount in by_currency.items()}
    impressions, clicks, purchases = (
        _total(results, one) for one in (Measure.IMPRESSIONS, Measure.CLICKS, Measure.PURCHASES)
    )
    return impressions, clicks, purchases, revenue, dict(sorted(others.items()))


def _total(results: Mapping[Count, int], measure: Measure) -> int:
    return sum(amount for count, amount in results.items() if count.measure == measure)
