"""The reply to `report`."""

from msgspec import Struct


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


class Outcome(Struct, frozen=True):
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
    variants: list[Outcome]
    split_is_off: bool
    winner: str | None
    verdict: str
    ended: str | None = None


class Report(Struct, frozen=True):
    """`winner` and the experiments do not depend on the span that was asked for. Past ones come latest first."""

    placement: str | None
    variants: list[VariantRow]
    winner: str | None
    currency: str | None
    days: list[DayRow]
    experiment: Experiment | None
    past_experiments: list[Experiment]
