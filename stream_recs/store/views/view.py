"""What a query sees: the tables as of one commit of each shard."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Cells, Indexes, Integers, ItemNumbers, Records, Texts, UserNumbers
from stream_recs.model.blend import Weights
from stream_recs.model.profiles import Profiles, key_of_user
from stream_recs.model.tables import Table
from stream_recs.model.tables.shortlists import LONG
from stream_recs.model.tables.sparse import Rows
from stream_recs.store.schema.state import State
from stream_recs.store.shard import Shard

_LARGE_CATALOGUE = 10_000
_EVENTS_PER_SECOND = 1000
T = TypeVar("T")


class ItemList(Protocol):
    """Items' ids by number, and their numbers by id."""

    names: list[str]  # it only grows; if the store turns back, another list takes its place
    numbers: dict[str, int]

    def __len__(self) -> int: ...


class TooCostly(Exception):
    """The query would hold up others, as one about a profile of more than `most_facts` does."""


class View(ABC):
    """For one thread at a time. Any read may raise `StaleRead`: refresh, and start the query again."""

    def __init__(self, home: Shard, items: ItemList, first_rule: Rule) -> None:
        """`first_rule` serves until one is stored."""
        self.home = home
        self.items = items
        self._first_rule = first_rule
        self.state = State()
        self.most_facts = math.inf  # of a profile that a query may be about
        self.serves_many = False  # if so, no query may take long over the catalogue
        self.clock: Callable[[], float] = time.monotonic  # by which caches age
        self._read_ahead: dict[str | None, tuple[State, Profiles]] = {}
        self._derived: dict[object, Any] = {}
        self._kept: dict[object, Any] = {}

    def age_by_events(self) -> None:
        """From now on the caches age as events come, so that no result depends on the machine's pace."""
        self.clock = lambda: self.state.events / _EVENTS_PER_SECOND

    def refresh(self, user: str | None = None) -> Profiles:
        """Moves to the last commit, and returns the user's profile as of it."""
        if user in self._read_ahead:
            state, profile = self._read_ahead.pop(user)
            if state.version == self.state.version:
                return profile
        return self.refresh_with([] if user is None else [key_of_user(user)])[0]

    @contextmanager
    def reading_ahead(self, users: Collection[str]) -> Iterator[None]:
        """For queries that are all waiting already: one read serves as the next `refresh` for each of these users."""
        by_key = {key_of_user(user): user for user in users}
        try:
            for profiles in self.refresh_with(list(by_key)):
                for one in profiles.each(self.rule, self.items.names):
                    self._read_ahead[by_key[one.keys[0]]] = (self.state, one)
            yield
        finally:
            self._read_ahead = {}

    @abstractmethod
    def refresh_with(self, keys: Sequence[str]) -> list[Profiles]:
        """Moves to the last commit, and returns the profiles with these keys, shard by shard."""

    @abstractmethod
    def other_profiles(self, user_numbers: UserNumbers) -> Profiles:
        """These may be newer than the view, and then lack the items that it does not know yet."""

    @abstractmethod
    def each_row(self, table: Table, rows: Integers, *, short: bool = False) -> list[tuple[Indexes, Cells]]:
        """The columns and cells of each of the distinct `rows`, exact as of the last refresh.

        With `short`, a long row gives its shortlist, which is not exact and may hold negative counts.
        """

    @abstractmethod
    def dense_rows(self, table: Table, rows: Integers) -> tuple[Cells, Indexes]:
        """A cache's own cells, and the indexes in them of up to `DENSE_ROWS_AT_ONCE` rows, until the next such call.

        It is for totals and trends, and for items' own rows where the view `is_narrow`.
        """

    def dense(self, table: Table, rows: Sequence[int]) -> list[Cells]:
        """Such rows, with a cell for every item. They must not be changed."""
        cells, slots = self.dense_rows(table, np.array(rows))
        return [cells[slot, : len(self.items)] for slot in slots]

    def matrix(self, table: Table, rows: Integers) -> Cells:
        """A copy of such rows."""
        cells, slots = self.dense_rows(table, rows)
        copy: Cells = cells[slots, : len(self.items)]
        return copy

    @abstractmethod
    def first_times(self) -> Records:
        """The `FIRST_TIMES` of each item."""

    @abstractmethod
    def learned_weights(self) -> list[Weights]:
        """What each shard has learned for `auto`, if anything."""

    @property
    @abstractmethod
    def secrets(self) -> list[str]:
        """Random texts that every server of this store knows, and nobody else: one for each shard that has items."""

    def numbers_of(self, names: Sequence[str] | Texts) -> ItemNumbers:
        """-1 for an item that the store does not know."""
        return np.array([self.items.numbers.get(name, -1) for name in names], np.int64)

    def rows(self, table: Table, rows: Integers, *, short: bool = False) -> Rows:
        return Rows.stack(self.each_row(table, rows, short=short))

    @property
    def is_narrow(self) -> bool:
        """Whether the items are so few that any row is quicker dense."""
        return len(self.items.names) <= LONG

    @property
    def is_large(self) -> bool:
        """Whether the items are so many that a query should not work through them all."""
        return len(self.items.names) > _LARGE_CATALOGUE

    @property
    def rule(self) -> Rule:
        return self.state.stored_rule or self._first_rule

    def derived(self, derive: Callable[["View"], T]) -> T:
        """What `derive` makes of the tables, worked out once for each commit."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        found: T = self._derived[derive]
        return found

    def kept(self, make: Callable[[], T]) -> T:
        """Something that keeps itself up to date, made once for this view."""
        if make not in self._kept:
            self._kept[make] = make()
        return cast(T, self._kept[make])
