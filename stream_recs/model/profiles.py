"""Profiles: all that is kept of users. Every table is computed from them."""

from dataclasses import dataclass
from hashlib import blake2b

from msgspec import Struct

from stream_recs.model.event_ids import EventIds
from stream_recs.model.facts import Facts

UNNUMBERED = -1


class Person(Struct, frozen=True, array_like=True, gc=False):
    """Whose profile it is."""

    name: str = ""
    number: int = UNNUMBERED  # stands for the user in the raters table, for as long as the profile has facts


@dataclass(frozen=True, slots=True)
class Profiles:
    """A user's place among them is the `owner` in the columns."""

    keys: list[str]
    people: list[Person]
    facts: Facts
    event_ids: EventIds


def key_of_user(name: str) -> str:
    """A profile is filed under a digest, so that no key of Redis holds a user's id."""
    return blake2b(name.encode(), digest_size=16).hexdigest()
