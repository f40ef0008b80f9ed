"""Profiles: all that is kept of users. Every table is computed from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import compress, pairwise, starmap
from typing import Self

import numpy as np
from msgspec import Struct

from stream_recs.api.rule import Rule
from stream_recs.arrays import ItemNumbers, Mask, Owners
from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import Facts, key_of
from stream_recs.model.ledger import Ledger
from stream_recs.model.ratings import Rated, Ratings
from stream_recs.model.trails import NO_TRAILS, Trails

UNNUMBERED = -1


class Person(Struct, frozen=True, array_like=True, gc=False):
    """Whose profile it is."""

    name: str = ""
    number: int = UNNUMBERED  # stands for the user in the raters table, for as long as the profile has facts
    erased: int = 0  # when; events up to then are ignored. An erased profile has only the `erased` fields.
    into: str = ""  # the account that this guest was merged into
    guests: tuple[str, ...] = ()  # those merged into this account
    awaited: tuple[str, ...] = ()  # those among them whose evidence has not been added yet
    erased_times: tuple[int, ...] = ()  # sorted: those of erased events that a fast clock had dated after the erasure
    erased_ids: tuple[int, ...] = ()  # sorted: the marks of erased events that came without a time
    forgotten_until: int = 0  # the time of the latest impression that has left the ledger


@dataclass(frozen=True, slots=True)
class Profiles:
    """The profiles of some users. A user's index in `keys` and `people` is the `owner` in the columns."""

    keys: list[str]
    people: list[Person]
    facts: Facts
    event_ids: EventIds
    ledger: Ledger  # empty unless they were loaded for a write
    trails: Trails
    ratings: Ratings | None = None  # of the facts, where `each` has worked them out

    def emptied(self, owners: Mask) -> Self:
        """Without the facts, event ids, ledgers and trails of the marked users."""
        return replace(
            self,
            facts=self.facts[~owners[self.facts.owner]],
            event_ids=self.event_ids[~owners[self.event_ids.owner]],
            ledger=self.ledger[~owners[self.ledger.owner]],
            trails=self.trails.of_owners(~owners),
        )

    @property
    def items(self) -> ItemNumbers:
        """Every item number that they hold, some more than once."""
        return np.append(self.facts.item, self.trails.items)

    def renumbered(self, renumber: Callable[[Owners, ItemNumbers], ItemNumbers]) -> Self:
        facts = self.facts.renumbered(renumber(self.facts.owner, self.facts.item))
        return replace(self, facts=facts, trails=self.trails.renumbered(renumber))

    def each(self, rule: Rule, item_names: Sequence[str]) -> Iterator[Self]:
        """Each user's facts, ratings and showings by themselves, for a query. Many are rated as fast as one."""
        owners = np.arange(len(self.keys) + 1)
        facts = replace(self.facts, key=key_of(np.zeros(1, np.int64), self.facts.item, self.facts.key & 0xFF))
        ratings = Rated.of(self.facts, rule, item_names).ratings
        showings = self.trails.showings
        spans = [
            starmap(slice, pairwise(owner.searchsorted(owners).tolist()))
            for owner in (self.facts.owner, ratings.owner, showings["owner"])
        ]
        ratings = replace(ratings, owner=np.zeros_like(ratings.owner))
        for key, person, own_facts, entries, shown in zip(self.keys, self.people, *spans, strict=True):
            trails = replace(NO_TRAILS, showings=showings[shown]) if shown.start < shown.stop else NO_TRAILS
            yield type(self)([key], [person], facts[own_facts], self.event_ids, self.ledger, trails, ratings[entries])

    def holds_anything(self) -> list[bool]:
        """For each user, whether they have facts or a trail."""
        owners = np.concatenate([self.facts.owner, *(part["owner"] for part in self.trails.parts)])
        holds: list[bool] = (np.bincount(owners, minlength=len(self.keys)) > 0).tolist()
        return holds

    def __getitem__(self, owners: Mask) -> Self:
        """Only the marked users."""
        kept = self.emptied(~owners)
        new_owner = np.cumsum(owners) - 1
        facts = replace(kept.facts, key=key_of(new_owner[kept.facts.owner], kept.facts.item, kept.facts.key & 0xFF))
        event_ids = replace(kept.event_ids, owner=new_owner[kept.event_ids.owner])
        ledger = replace(kept.ledger, owner=new_owner[kept.ledger.owner])
        keys = list(compress(self.keys, owners))
        people = list(compress(self.people, owners))
        return type(self)(keys, people, facts, event_ids, ledger, kept.trails.with_owners(new_owner))


def key_of_user(name: str) -> str:
    """The digest that a user's profile is filed under, so that no key of Redis holds a user's id."""
    return blake2b(name.encode(), digest_size=16).hexdigest()
