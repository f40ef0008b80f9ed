"""An erasure, in a form that names nobody and can be applied to any copy of the store."""

from dataclasses import replace

import numpy as np
from msgspec import Struct

from stream_recs.api.events.precision import Precision
from stream_recs.model.event_ids import REMEMBERED_FOR
from stream_recs.model.ledger import Ledger
from stream_recs.model.profiles import Person, Profiles


class Erasure(Struct, frozen=True):
    """Says which of a user's events to ignore: those up to its time, and the erased ones that would seem later."""

    time: int
    later_times: tuple[int, ...] = ()  # of erased events that a fast clock had dated after the erasure
    ids: tuple[int, ...] = ()  # the marks of erased events that had no time, and so get a new one on a retry

    @classmethod
    def of_person(cls, person: Person) -> "Erasure":
        return cls(person.erased, person.erased_times, person.erased_ids)

    @classmethod
    def of_ledger(cls, ledger: Ledger, now: int) -> "Erasure":
        """The erasure, made at `now`, of the events in this ledger."""
        may_be_retried = ledger.has_id & (ledger.precision == Precision.ARRIVAL) & (ledger.time > now - REMEMBERED_FOR)
        later_times = np.unique(ledger.time[ledger.time > now])
        return cls(now, tuple(later_times.tolist()), tuple(np.unique(ledger.mark[may_be_retried]).tolist()))

    def after(self, earlier: "Erasure") -> "Erasure":
        """This one, with what still matters of an earlier one of the same user."""
        later_times = {time for time in earlier.later_times if time > self.time}.union(self.later_times)
        ids = set(self.ids)
        if self.time < earlier.time + REMEMBERED_FOR:
            ids.update(earlier.ids)
        return Erasure(self.time, tuple(sorted(later_times)), tuple(sorted(ids)))


def erased(profiles: Profiles, erasures: dict[str, Erasure]) -> Profiles:
    """Applies erasures, by the keys of their users. A profile that was begun after its erasure stays."""
    people = list(profiles.people)
    is_erased = np.zeros(len(profiles.keys), bool)
    for owner, key in enumerate(profiles.keys):
        if key in erasures and erasures[key].time > people[owner].erased:
            erasure = erasures[key].after(Erasure.of_person(people[owner]))
            people[owner] = Person(erased=erasure.time, erased_times=erasure.later_times, erased_ids=erasure.ids)
            is_erased[owner] = True
    return replace(profiles.emptied(is_erased), people=people)
