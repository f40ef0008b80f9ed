"""A process's copy of the catalogue's rules, by item number. Each query brings it up to date first."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_recs.arrays import Array, Times
from stream_recs.arrays.buffers import Growing
from stream_recs.model.first_times import NEVER
from stream_recs.store import catalogue
from stream_recs.store.views.view import View

_RULES = ("categories", "available", "published", "expires")
_LONG_AGO = -NEVER


def catalogue_of(view: View) -> "LiveCatalogue":
    return view.kept(LiveCatalogue).caught_up(view)


class LiveCatalogue:
    def __init__(self) -> None:
        self._start(None)

    def _start(self, names: list[str] | None) -> None:
        self._names = names
        self._version = ""
        self._listed = Growing(np.empty(0, bool))
        self._available = Growing(np.empty(0, bool))
        self._published = Growing(np.empty(0, np.int64))
        self._expires = Growing(np.empty(0, np.int64))
        self._categories: dict[int, list[str]] = {}
        self._members: defaultdict[str, set[int]] = defaultdict(set)
        self._member_arrays: dict[str, Array] = {}

    def caught_up(self, view: View) -> "LiveCatalogue":
        version = view.state.catalogue
        (number, _, token) = self._version.partition(" ")
        turned_back = token and version != self._version and not catalogue.has_seen(view.home, token)
        if turned_back or self._names is not view.items.names:
            self._start(view.items.names)
            number = ""
        more = len(view.items) - len(self.listed)
        if more:
            self._listed.extend(np.full(more, False))
            self._available.extend(np.full(more, True))
            self._published.extend(np.full(more, _LONG_AGO))
            self._expires.extend(np.full(more, NEVER))
        if version != self._version:
            for entries in catalogue.changed(view.home, int(number or 0), _RULES):
                for item, fields in entries:
                    if item in view.items.numbers:  # or else it is newer than the view, and will be read again
                        self._take(view.items.numbers[item], fields)
            self._version = version
        return self

    def _take(self, item: int, fields: Any) -> None:
        self._listed.array[item] = True
        self._available.array[item] = fields["available"] is not False
        self._published.array[item] = fields["published"] or _LONG_AGO
        self._expires.array[item] = fields["expires"] or NEVER
        old = self._categories.get(item, [])
        new = [name.casefold() for name in fields["categories"] or ()]
        if old != new:
            self._categories[item] = new
            for name in {*old, *new}:
                (self._members[name].add if name in new else self._members[name].discard)(item)
                self._member_arrays.pop(name, None)

    @property
    def listed(self) -> Array:
        """Marks the items that have an entry."""
        return self._listed.array

    def on_offer(self, items: Array, now: int) -> Array:
        if not self._version:
            return np.ones(len(items), bool)
        found: Array = (
            self._available.array[items] & (self._published.array[items] <= now) & (self._expires.array[items] > now)
        )
        return found

    def in_any(self, items: Array, categories: Sequence[str]) -> Array:
        member = np.zeros(len(self.listed), bool)
        for name in self._members.keys() & map(str.casefold, categories):
            if name not in self._member_arrays:
                self._member_arrays[name] = np.fromiter(self._members[name], np.int64)
            member[self._member_arrays[name]] = True
        return member.take(items)

    def births(self, first_times: Times) -> Times:
        """By item number: when each was published, or else the given time."""
        published = self._published.array
        return np.where(published != _LONG_AGO, published, first_times)


def details(view: View, items: Sequence[str]) -> list[dict[str, Any]]:
    """The `title` and `data` of each item, for a reply."""
    return catalogue.values(view.home, ("title", "data"), items) if view.state.catalogue else [{}] * len(items)
