"""The reply to `report`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from stream_recs.api.tabular import Tabular


class VariantRow(Struct, frozen=True):
    """What was credited to a variant's lists. `revenue` is null if there are several currencies and none is named."""

    variant: str | None
    users: int
    impressions: int
    clicks: int
    purchases: int
    revenue: float | None
    other_currencies: dict[str, float]


class DayRow(Struct, frozen=True):
    """The same for one day in UTC, over all of the placement's lists."""

    day: str
    impressions: int
    clicks: int
    purchases: int
    revenue: float | None
    other_currencies: dict[str, float]


class VariantOutcome(Struct, frozen=True):
    """The goal `per_user` of those who met this variant first, and its `difference` from that of the first variant."""

    variant: str
    share: float
    users: int
    per_user: float
    difference: float | None
    interval: tuple[float, float] | None


class Experiment(Struct, frozen=True):
    goal: str
    started: str
    variants: list[VariantOutcome]
    split_is_off: bool
    winner: str | None
    verdict: str
    ended: str | None = None


class Report(Tabular, Struct, frozen=True):
    """`winner` and the experiments do not depend on the span that was asked for. Past ones come latest first."""

    placement: str | None
    variants: list[VariantRow]
    total: VariantRow  # of all the placement's lists, also those from before the experiment
    winner: str | None
    currency: str | None
    days: list[DayRow]
    experiment: Experiment | None
    past_experiments: list[Experiment]

    def to_rows(self) -> list[dict[str, Any]]:
        """One for each variant. `by_day` has a table of the days."""
        return _rows_of(self.variants)

    @property
    def by_day(self) -> Tabular:
        return _Days(self.days)


class _Days(Tabular):
    def __init__(self, days: list[DayRow]) -> None:
        self._days = days

    def to_rows(self) -> list[dict[str, Any]]:
        return _rows_of(self._days)


def _rows_of(rows: Sequence[VariantRow | DayRow]) -> list[dict[str, Any]]:
    """Each other currency has a column."""
    codes = sorted({code for row in rows for code in row.other_currencies})
    flat = [asdict(row) | {f"revenue {code}": row.other_currencies.get(code, 0.0) for code in codes} for row in rows]
    return [{name: value for name, value in row.items() if name != "other_currencies"} for row in flat]
