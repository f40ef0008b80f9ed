"""The rating rule: the settings that shape the tables, and are stored with them."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stream_recs.api.events import IMPRESSION, TYPES
from stream_recs.arrays import Mask, Texts

Weight = Annotated[float, Meta(ge=-100, le=100)]
Stars = Annotated[float, Meta(ge=1, le=5)]
MAX_DECLARED_TYPES = 64
_TYPE_NAME = re.compile(r"\w[\w .:-]{0,63}")


class AnyType(tuple[str, ...]):
    """A tuple of event types that contains every valid name, for a sender that leaves the check to the receiver."""

    def __new__(cls, declared: Iterable[str] = ()) -> "AnyType":
        return super().__new__(cls, (*TYPES, *declared))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(_TYPE_NAME.fullmatch(name))


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How evidence becomes a rating. docs/events.md gives the formula and a table of examples."""

    window: Annotated[int, Meta(ge=1, le=10_000)] = 1000
    click: Weight = 0.25
    stay: Weight = 0.2
    play: Weight = 1.0
    skip: Weight = -0.5
    save: Weight = 0.75
    share: Weight = 1.0
    purchase: Weight = 2.0
    gift: Weight = 1.0
    stale: Annotated[float, Meta(ge=0, le=1)] = 0.25
    stale_days: Annotated[int, Meta(ge=1, le=100_000)] = 180
    like: Stars = 5.0
    dislike: Stars = 1.0
    types: Annotated[dict[str, Weight], Meta(max_length=MAX_DECLARED_TYPES)] = {}

    def __post_init__(self) -> None:
        for name in self.types:
            if (name in TYPES and name != IMPRESSION) or not _TYPE_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot be declared as a type: it is built in or not a plain name")

    @property
    def event_types(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*TYPES, *self.types)))

    def are_impressions(self, types: Texts) -> Mask:
        """A type of that name which the rule declares is a behaviour like any other, as it was in version 0.1."""
        marks: Mask = (types == IMPRESSION) & (IMPRESSION not in self.types)
        return marks

    def changed(self, changes: Mapping[str, Any]) -> "Rule":
        """This rule with some settings replaced. Declared types keep their order, since facts name them by index."""
        merged = msgspec.to_builtins(self) | dict(changes)
        if isinstance(merged["types"], dict):
            merged["types"] = self.types | {name.strip().lower(): weight for name, weight in merged["types"].items()}
        return msgspec.convert(merged, Rule)
