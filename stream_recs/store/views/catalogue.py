"""A process's copy of what decides whether an item may be listed, by item number. Each query brings it up to date."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stream_recs.api import times
from stream_recs.api.times import DAY
from stream_recs.arrays import Integers, ItemNumbers, Mask, Times
from stream_recs.arrays.buffers import Growing
from stream_recs.model.conditions.columns import number_of
from stream_recs.model.families import Families
from stream_recs.model.first_times import NEVER
from stream_recs.store import catalogue
from stream_recs.store.schema.state import State
from stream_recs.store.views.attributes import Attributes
from stream_recs.store.views.view import View

_NAMED = ("title", "family", "categories")  # which conditions read as they do attributes
_RULES = (*_NAMED, "attributes", "available", "published", "expires", "deleted")
_LONG_AGO = -NEVER


class Follower:
    """How far a copy of the catalogue has read its changes."""

    def __init__(self, view: View) -> None:
        self.version = ""  # the number and the token of the last change that it has
        self._home = view.home
        self._names = view.items.names
        self._numbers = view.items.numbers

    def is_obsolete(self, view: View) -> bool:
        """Whether the store has turned back, or has numbered its items anew."""
        if self._names is not view.items.names:
            return True
        token = self.version.partition(" ")[2]
        return bool(token) and self.version != view.state.catalogue and not catalogue.has_seen(self._home, token)

    def backlog(self, version: str) -> int:
        """How many changes lie between this copy and that version."""
        return _number(version) - _number(self.version)

    def changes(self, version: str, fields: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Any]]]:
        """The number and the fields of each item that has changed, up to that version at least."""
        if version == self.version:
            return
        for entries in catalogue.changed(self._home, _number(self.version), fields):
            # An item with no number is newer than the version, and will be read again.
            yield from ((self._numbers[item], own) for item, own in entries if item in self._numbers)
        self.version = version


def _number(version: str) -> int:
    return int(version.partition(" ")[0] or 0)


class LiveCatalogue:
    def __init__(self, view: View) -> None:
        self.follower = Follower(view)
        self.attributes = Attributes(view.items.names)
        self.families = Families(view.items.names)
        self._listed = Growing(np.empty(0, bool))
        self._available = Growing(np.empty(0, bool))
        self._sold_out = Growing(np.empty(0, bool))
        self._published = Growing(np.empty(0, np.int64))
        self._expires = Growing(np.empty(0, np.int64))
        self._arrivals = Growing(np.empty(0, np.int64))
        self._has_dates = False

    def catch_up(self, view: View) -> None:
        more = len(view.items) - len(self.listed)
        if more:
            self.attributes.grow(len(view.items))
            self.families.grow(len(view.items))
            self._listed.extend(np.full(more, False))
            self._available.extend(np.full(more, True))
            self._sold_out.extend(np.full(more, False))
            self._published.extend(np.full(more, _LONG_AGO))
            self._expires.extend(np.full(more, NEVER))
            self._arrivals.extend(np.full(more, 0))
            if self.families:
                for name in view.items.names[-more:]:
                    self._join_own_family(view, name)
        for item, fields in self.follower.changes(view.state.catalogue, _RULES):
            self._take(item, fields)
            self._join_own_family(view, fields["family"])
            self._arrivals.array[item] = view.home.items.numbers.get(view.items.names[item], 0)

    def _join_own_family(self, view: View, name: str | None) -> None:
        """An item with no entry whose id names a family is that product as a whole, as a log may have it."""
        item = view.items.numbers.get(name or "")
        if item is not None and item < len(self.listed) and not self.listed[item] and name in self.families:
            self.families.put(item, name)

    def _take(self, item: int, fields: Mapping[str, Any]) -> None:
        values = {name.lower(): value for name, value in (fields["attributes"] or {}).items()}
        self._listed.array[item] = not fields["deleted"]
        self._available.array[item] = fields["available"] is not False and not fields["deleted"]
        self._sold_out.array[item] = number_of(values.get("stock")) <= 0
        self._published.array[item] = fields["published"] or _LONG_AGO
        self._expires.array[item] = fields["expires"] or NEVER
        self._has_dates = self._has_dates or bool(fields["published"] or fields["expires"])
        self.families.put(item, fields["family"])
        self.attributes.put(item, values | {name: fields[name] or None for name in _NAMED})

    @property
    def listed(self) -> Mask:
        """Marks the items that have an entry."""
        return self._listed.array

    def is_available(self, items: ItemNumbers) -> Mask:
        return self._available.array.take(items)

    def is_current(self, items: ItemNumbers, now: int) -> Mask:
        """Marks the items that are available, published and not expired, whatever their stock."""
        is_current = self.is_available(items)
        if self._has_dates:
            is_current &= (self._published.array.take(items) <= now) & (self._expires.array.take(items) > now)
        return is_current

    def on_offer(self, items: ItemNumbers, now: int) -> Mask:
        if not self.follower.version:
            return np.full(len(items), True)
        return self.is_current(items, now) & ~self._sold_out.array.take(items)

    def hindrance(self, item: int, now: int) -> tuple[str, str] | None:
        """The field that keeps an item from being `on_offer`, if any, and that in words."""
        if not self._available.array[item]:
            return ("available", "It is unavailable.") if self.listed[item] else ("deleted", "It has been deleted.")
        if self._sold_out.array[item]:
            return "stock", "Its stock is 0 or less."
        if self._published.array[item] > now:
            return "published", f"It is not published until {times.write_time(int(self._published.array[item]))}."
        if self._expires.array[item] <= now:
            return "expires", f"It expired at {times.write_time(int(self._expires.array[item]))}."
        return None

    def in_any(self, items: ItemNumbers, categories: Sequence[str]) -> Mask:
        """`a,b` is two categories, unless one has that name."""
        column = self.attributes.column("categories")
        names = []
        for name in categories:
            is_one = "," not in name or column.holding([name]).take(column.codes).any()
            names += [name] if is_one else [part.strip() for part in name.split(",")]
        return column.holding(names).take(column.codes.take(items))

    def arrivals(self, now: int) -> Integers:
        """By item number, a value that rises with newness: those published this week, then the order of first puts."""
        published = self._published.array
        return np.where(published > now - 7 * DAY, published, self._arrivals.array)

    def births(self, first_times: Times) -> Times:
        """By item number: when each was published, or else the given time."""
        published = self._published.array
        return np.where(published != _LONG_AGO, published, first_times)


class _Kept:
    copy: LiveCatalogue | None = None
    state: State | None = None  # of the view when the copy last caught up
    width = 0


def catalogue_of(view: View) -> LiveCatalogue:
    kept = view.kept(_Kept)
    width = len(view.items.names)
    if kept.copy and kept.state is view.state and kept.width == width:
        return kept.copy
    if not kept.copy or kept.copy.follower.is_obsolete(view):
        kept.copy = LiveCatalogue(view)
    kept.copy.catch_up(view)
    kept.state = view.state
    kept.width = width
    return kept.copy


def details(view: View, items: Sequence[str]) -> list[dict[str, Any]]:
    """The `title` and `data` of each item, for a reply."""
    return catalogue.values(view.home, ("title", "data"), items) if view.state.catalogue else [{}] * len(items)
