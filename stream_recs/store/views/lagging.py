"""Caches for what is too dear to work out for each commit, and how far behind they may be."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

from stream_recs.store.schema.state import State
from stream_recs.store.views.view import View

_RENEWAL_POINT = 0.7  # of a cache's lag
_ALWAYS_FRESH_EVENTS = 10_000  # in a store with fewer, no cache lags
_basis = attrgetter("generation", "rule", "removals")  # no cache may lag behind these
T = TypeVar("T")


class Lag(NamedTuple):
    """How far a cache may be behind. It never is behind an erasure."""

    share: float  # of all events
    seconds: float


LAG = Lag(share=0.01, seconds=30)


@dataclass(slots=True)
class _Cached:
    value: Any
    state: State
    made: float  # or last known to be up to date
    names: list[str]
    is_whole: bool  # and not filled as queries need it

    @classmethod
    def of(cls, view: View, value: object, *, is_whole: bool = False) -> "_Cached":
        return cls(value, view.state, view.clock(), view.items.names, is_whole)

    def is_within(self, view: View, lag: Lag) -> bool:
        if view.state.commit == self.state.commit:
            return self.is_younger(view, math.inf)
        missed = view.state.events - self.state.events
        allowed = lag.share * (self.state.events - _ALWAYS_FRESH_EVENTS)
        return 0 < missed <= allowed and self.is_younger(view, lag.seconds)

    def is_younger(self, view: View, seconds: float) -> bool:
        is_of_same_store = self.names is view.items.names and _basis(view.state) == _basis(self.state)
        return is_of_same_store and view.clock() - self.made < seconds


class _Caches(dict[object, _Cached]):
    """A view's, by the function that makes each."""

    def within(self, view: View, make: object, lag: Lag) -> _Cached | None:
        cached = self.get(make)
        if not cached or not cached.is_within(view, lag):
            return None
        if cached.state.commit == view.state.commit:
            cached.made = view.clock()
        return cached


def nearly_fresh(view: View, derive: Callable[[View], T]) -> T:
    """The same as `view.derived`, but in a large catalogue the result is reused for a second."""
    if not view.is_large:
        return view.derived(derive)
    caches = view.kept(_Caches)
    cached = caches.get(derive)
    if not cached or not cached.is_younger(view, 1) or cached.state.described != view.state.described:
        caches[derive] = _Cached.of(view, view.derived(derive))
    return cast(T, caches[derive].value)


def lagging(view: View, make: Callable[[View], T], lag: Lag | None = None) -> T:
    """What `make` gives, made anew once it is too far behind."""
    caches = view.kept(_Caches)
    if not caches.within(view, make, lag or LAG):
        caches[make] = _Cached.of(view, make(view))
    return cast(T, caches[make].value)


def renewing(view: View, make: Callable[[View], T], lag: Lag, fill: Callable[[T], Iterator[None]]) -> Iterator[None]:
    """Short steps that fill the successor of a `lagging` cache before that runs out. Queries may come between."""
    caches = view.kept(_Caches)
    current = caches.within(view, make, Lag(lag.share * _RENEWAL_POINT, lag.seconds * _RENEWAL_POINT))
    if (current and current.is_whole) or view.state.events <= _ALWAYS_FRESH_EVENTS:
        return
    successor = _Cached.of(view, make(view), is_whole=True)
    for _ in fill(successor.value):
        yield
        if not successor.is_within(view, lag):
            return
    caches[make] = successor
