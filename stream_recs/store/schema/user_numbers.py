"""User numbers. A writer takes them in blocks, so writers never compete for one; a gap does no harm."""

from itertools import islice

import numpy as np
from msgspec.structs import replace

from stream_recs.model.profiles import UNNUMBERED, Person, Profiles
from stream_recs.store.connection.client import Connection
from stream_recs.store.schema.keys import Keys

_LARGEST_SPARE = 1024


class Numbering:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self._connection = connection
        self._keys = keys
        self.start_afresh()

    def start_afresh(self) -> None:
        """Drops the spare numbers. After a refused commit, the store may have turned back and given them to others."""
        self._spare = range(0)
        self._taken = 0

    def assigned(self, profiles: Profiles) -> list[Person]:
        """The people, with a number for exactly those who have facts."""
        has_facts = np.bincount(profiles.facts.owner, minlength=len(profiles.people)).astype(bool).tolist()
        people = list(profiles.people)
        wrong = [at for at, person in enumerate(people) if has_facts[at] == (person.number == UNNUMBERED)]
        numbers = iter(self._take(sum(has_facts[at] for at in wrong)))
        for at in wrong:
            people[at] = replace(people[at], number=next(numbers) if has_facts[at] else UNNUMBERED)
        return people

    def _take(self, count: int) -> list[int]:
        """Unused numbers: the spare ones first, then from a new block, which grows with how many have been taken."""
        numbers = list(islice(self._spare, count))
        self._spare = self._spare[count:]
        missing = count - len(numbers)
        if missing:
            size = missing + min(self._taken, _LARGEST_SPARE)
            end = self._connection.command("HINCRBY", self._keys.meta, "numbered", size)
            block = range(end - size, end)
            numbers = [*numbers, *block[:missing]]
            self._spare = block[missing:]
        self._taken += count
        return numbers
