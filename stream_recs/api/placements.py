"""A placement: a named set of a list's options, which is kept in the store. Its variants make an experiment."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_64_intdigest

from stream_recs.api import queries, readers
from stream_recs.api.errors import InputError
from stream_recs.api.list_ids import Arm
from stream_recs.api.options import explained, read_query
from stream_recs.api.reports import Experiment

MAX_PLACEMENTS = 1000
MAX_VARIANTS = 20
MAX_BYTES = 64 << 10
_MAX_NAME = 100
_OF_A_REQUEST = ("user", "item", "events", "items", "placement", "cursor")
Goal = Literal["clicks", "purchases", "revenue"]


class Variant(Struct, frozen=True, forbid_unknown_fields=True):
    """Its options are laid over the placement's, as a request's are."""

    share: Annotated[float, Meta(gt=0, le=10**6)] = 1
    options: dict[str, Any] = {}


class Placement(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """With variants, the goal is by default clicks."""

    name: str
    options: dict[str, Any] = {}
    variants: dict[str, Variant] = {}
    goal: Goal | None = None

    def options_of(self, variant: str | None) -> dict[str, Any]:
        """One that says `by` asks for similar items, and one with `candidates` lists them all."""
        options = _laid_over(self.options, self.variants[variant].options) if variant else self.options
        if "by" in options:
            options = {"strategy": "similar"} | options
        if "candidates" in options:
            options = {"n": queries.MAX_LIST} | options
        return options

    @property
    def may_ask_for_similar(self) -> bool:
        """Whether it does for any variant, or leaves the strategy open."""
        strategies = {self.options_of(variant).get("strategy", "similar") for variant in (None, *self.variants)}
        return "similar" in strategies


class SavedPlacement(Placement, frozen=True):
    experiment: int = 0  # a digest of 24 bits, which changes with the variants
    started: str = ""
    past: list[Experiment] = []

    @property
    def as_given(self) -> Placement:
        return Placement(self.name, self.options, self.variants, self.goal)

    def variant_of(self, user: str | None) -> str | None:
        """By a digest of the user and the experiment, so it is the same on every server."""
        if not user or not self.variants:
            return None
        names = sorted(self.variants)
        edges = list(accumulate(self.variants[name].share for name in names))
        lot = xxh3_64_intdigest(user.encode(), seed=self.arm_of(None)) / 2**64
        return names[bisect(edges[:-1], lot * edges[-1])]

    def arm_of(self, variant: str | None) -> Arm:
        number = sorted(self.variants).index(variant) + 1 if variant else 0
        return Arm.of(self.name, self.experiment if self.variants else 0, number)


class Placements(Struct, frozen=True, omit_defaults=True):
    """By name. `warnings` tell of those that no longer fit the catalogue."""

    placements: list[Placement]
    warnings: list[str] = []


def _laid_over(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    options = {**base, **own}
    if "where" in base and "where" in own:
        options["where"] = f"({base['where']}) and ({own['where']})"
    if "params" in base and "params" in own:
        options["params"] = base["params"] | own["params"]
    return options


def read_placements(records: Sequence[object]) -> list[Placement]:
    """Checks all that can be checked without the store. One bad placement refuses them all."""
    placements = [_read_placement(record) for record in records]
    if len({placement.name for placement in placements}) < len(placements):
        raise InputError("name: two placements have the same one")
    return placements


def _read_placement(record: object) -> Placement:
    try:
        given = msgspec.convert(record, Placement)
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"placement: {explained(error)}") from None
    name = _read_name("name", given.name)
    try:
        placement = Placement(name, _read_options(given.options), _read_variants(given.variants), given.goal)
        for variant in placement.variants:
            _read_options(placement.options_of(variant))
        if len(msgspec.json.encode(placement)) > MAX_BYTES:
            raise InputError(f"is larger than {MAX_BYTES >> 10} KiB")
    except InputError as error:
        raise InputError(f"placement {name}: {error}") from None
    return placement


def _read_variants(given: Mapping[str, Variant]) -> dict[str, Variant]:
    variants = {
        _read_name("variants", name): Variant(float(one.share), _read_options(one.options))
        for name, one in given.items()
    }
    if len(variants) == 1 or len(variants) > MAX_VARIANTS or len(variants) < len(given):
        raise InputError(f"variants: an experiment needs 2 to {MAX_VARIANTS}, each with a name of its own")
    return variants


def _read_name(field: str, name: str) -> str:
    if not 0 < len(name.strip()) <= _MAX_NAME or not name.isprintable():
        raise InputError(readers.complaint(field, name, f"must have 1 to {_MAX_NAME} printable characters"))
    return name.strip()


def _read_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in their clean forms."""
    for name in _OF_A_REQUEST:
        if name in given:
            raise InputError(f"{name}: belongs in the request, and not in a placement")
    query = read_query(queries.ListQuery, given)
    return {name: getattr(query, name) for name, value in given.items() if value is not None}
