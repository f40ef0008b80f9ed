"""The view of several shards: their rows added up. Each numbers its items and users in its own way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import msgspec
import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Cells, Indexes, Integers, Records, UserNumbers
from stream_recs.arrays.buffers import Growing
from stream_recs.arrays.kernels import are_compiled
from stream_recs.model.blend import Weights
from stream_recs.model.facts import Facts, key_of
from stream_recs.model.first_times import combined, never
from stream_recs.model.profiles import UNNUMBERED, Person, Profiles
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Rows
from stream_recs.model.tables.trends import WITNESSES
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.profiles import unpack_profiles
from stream_recs.store.schema.state import COUNTERS, State
from stream_recs.store.shard import states_of
from stream_recs.store.views.caches import DenseRows
from stream_recs.store.views.shard_view import CACHE_BYTES, ShardView, no_dense_rows
from stream_recs.store.views.view import View


def view_of(namespace: Namespace, first_rule: Rule) -> View:
    return CombinedView(namespace, first_rule) if len(namespace.shards) > 1 else ShardView(namespace.home, first_rule)


class _AllItems:
    """The items of all the shards under one numbering, with the translation to and from each shard's own."""

    def __init__(self, views: list[ShardView]) -> None:
        self._views = views
        self._forget()

    def _forget(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self._shard_names = [view.items.names for view in self._views]
        # For each shard: the combined number of each of its items, and its number for each combined item or -1.
        self.of_shard = [Growing(np.empty(0, np.int32)) for _ in self._views]
        self.in_shard = [Growing(np.empty(0, np.int32)) for _ in self._views]

    def __len__(self) -> int:
        return len(self.names)

    def catch_up(self) -> None:
        """Numbers the items that the shards have added. If a shard has numbered its own anew, it starts again."""
        if any(view.items.names is not names for view, names in zip(self._views, self._shard_names, strict=True)):
            self._forget()
        if all(len(names) == len(known.array) for names, known in zip(self._shard_names, self.of_shard, strict=True)):
            return
        added = [names[len(known.array) :] for names, known in zip(self._shard_names, self.of_shard, strict=True)]
        for names in added:
            for name in names:
                if name not in self.numbers:
                    self.numbers[name] = len(self.names)
                    self.names.append(name)
        for names, of_shard, in_shard in zip(added, self.of_shard, self.in_shard, strict=True):
            numbers = np.array([self.numbers[name] for name in names], np.int32)
            in_shard.extend(np.full(len(self) - len(in_shard.array), -1))
            in_shard.array[numbers] = len(of_shard.array) + np.arange(len(names))
            of_shard.extend(numbers)


class CombinedView(View):
    """The shards' views as one. User number n of shard s has the number n·shards + s here."""

    def __init__(self, namespace: Namespace, first_rule: Rule) -> None:
        self._namespace = namespace
        self._shard_count = len(namespace.shards)
        own_bytes = CACHE_BYTES // (2 * self._shard_count)
        self._views = [ShardView(shard, first_rule, own_bytes, is_part=True) for shard in namespace.shards]
        self._items = _AllItems(self._views)
        self._sums = {table: no_dense_rows(table, CACHE_BYTES) for table in Table}
        self._first_times = never(0)
        self._first_times_version: object = None
        super().__init__(namespace.home, self._items, first_rule)

    def refresh_with(self, keys: Sequence[str]) -> list[Profiles]:
        keys_by_shard: dict[int, list[str]] = {} if keys else {0: []}
        for key in keys:
            keys_by_shard.setdefault(self._namespace.shard_index_of(key), []).append(key)
        shards = self._namespace.shards
        loaded = {index: shards[index].load(own) for index, own in keys_by_shard.items()}
        others = iter(states_of([shard for shard in shards if shard.index not in loaded]))
        self._move_to([loaded[shard.index].state if shard.index in loaded else next(others) for shard in shards])
        return [self._translated(one.profiles, index) for index, one in loaded.items()]

    def _move_to(self, states: list[State]) -> None:
        """Keeps the summed rows up to date if it can do so quickly, and else drops them."""
        known = self.state
        moves = list(zip(self._views, states, strict=True))
        if known.commit and all(view.state is state for view, state in moves):
            return
        sums = self._sums
        self.state = State()  # until all the shards have moved
        commits = [view.move_to(state) for view, state in moves]
        names = self._items.names
        self._items.catch_up()
        is_unbroken = known.commit and None not in commits and names is self._items.names
        self.state = _summed(states)
        if self.state.version != known.version:
            self._derived = {}
        for table, cache in sums.items():
            if not is_unbroken or (any(commits) and not are_compiled()):
                cache.clear()
            if table.has_a_row_per_item and not self.is_narrow and cache.cells.size:
                sums[table] = DenseRows(0)
            elif cache.slots:
                for own, numbers in zip(commits, self._items.of_shard, strict=True):
                    if own:
                        cache.follow(table, own, numbers.array, len(names))

    def other_profiles(self, user_numbers: UserNumbers) -> Profiles:
        nobody = unpack_profiles([], [])
        people = [Person()] * len(user_numbers)
        parts = [nobody.facts]
        for shard, view in enumerate(self._views):
            owners = np.flatnonzero(user_numbers % self._shard_count == shard)
            if not len(owners):
                continue
            found = self._translated(view.other_profiles(user_numbers[owners] // self._shard_count), shard)
            facts = found.facts
            kinds = facts.key & 0xFF  # unlike `facts.kind`, with the bit that says undated
            parts.append(replace(facts, key=key_of(owners[facts.owner], facts.item, kinds)))
            for owner, person in zip(owners.tolist(), found.people, strict=True):
                people[owner] = person
        facts = Facts.join(parts)
        return replace(nobody, people=people, facts=facts[np.argsort(facts.key, kind="stable")])

    def each_row(self, table: Table, rows: Integers, *, short: bool = False) -> list[tuple[Indexes, Cells]]:
        if not len(rows):
            return []
        parts = (self._rows_of_shard(shard, table, rows, short) for shard in range(self._shard_count))
        total = reduce(Rows.plus, parts)
        return [total.row(index) for index in range(len(rows))]

    def _rows_of_shard(self, shard: int, table: Table, rows: Integers, short: bool) -> Rows:
        """One shard's part of the rows, with the combined numbers as its columns."""
        shard_rows = self._in_shard(shard, table, rows)
        known = shard_rows >= 0
        found = self._views[shard].rows(table, shard_rows[known], short=short).spread(known, len(rows))
        if table is Table.RATERS:
            return replace(found, columns=found.columns * self._shard_count + shard)
        return replace(found, columns=self._items.of_shard[shard].array[found.columns])

    def dense_rows(self, table: Table, rows: Integers) -> tuple[Cells, Indexes]:
        cache = self._sums[table]
        numbers = rows.tolist()
        missing = cache.make_room(numbers, len(self.items))
        if missing:
            summed = self._summed_rows(table, np.array(missing))
            cache.keep(missing, Rows.empty(len(missing)), np.zeros(len(missing), np.int64))
            cache.cells[cache.slots_of(missing), : len(self.items)] = summed
        return cache.cells, cache.slots_of(numbers)

    def _summed_rows(self, table: Table, rows: Integers) -> Cells:
        cells = np.zeros((len(rows), len(self.items)), np.uint64)
        for shard, view in enumerate(self._views):
            shard_rows = self._in_shard(shard, table, rows)
            known = shard_rows >= 0
            if not len(view.items) or not known.any():
                continue
            columns = self._items.in_shard[shard].array
            part = view.matrix(table, shard_rows[known]).take(columns, axis=1, mode="wrap")
            part[:, np.flatnonzero(columns < 0)] = 0
            if known.all():  # quicker without the mask
                cells += part
            else:
                cells[known] += part
        return cells

    def _in_shard(self, shard: int, table: Table, rows: Integers) -> Integers:
        """A shard's numbers for the rows, with -1 for those that it lacks."""
        return self._items.in_shard[shard].array[rows] if table.has_a_row_per_item else rows

    @property
    def secrets(self) -> list[str]:
        return [secret for view in self._views for secret in view.secrets]

    def learned_weights(self) -> list[Weights]:
        return [learned for view in self._views for learned in view.learned_weights()]

    def first_times(self) -> Records:
        version = [(view.state.first_events, view.state.numbering, len(view.items)) for view in self._views]
        if version != self._first_times_version or len(self._first_times) != len(self.items):
            times = never(len(self.items))
            for view, numbers in zip(self._views, self._items.of_shard, strict=True):
                times[numbers.array] = combined(times[numbers.array], view.first_times())
            self._first_times = times
            self._first_times_version = version
        return self._first_times

    def _translated(self, profiles: Profiles, shard: int) -> Profiles:
        """A shard's profiles, with the combined numbers of users and items."""
        people = []
        for person in profiles.people:
            if person.number != UNNUMBERED:
                person = msgspec.structs.replace(person, number=person.number * self._shard_count + shard)
            people.append(person)
        numbers = self._items.of_shard[shard].array
        return replace(profiles, people=people).renumbered(lambda _, items: numbers[items])


def _summed(states: list[State]) -> State:
    """The shards' states as one: counters are added up, and tokens joined."""
    latest = sorted((time for state in states for time in state.latest.split()), key=float, reverse=True)
    sums: dict[str, Any] = {
        name: sum(getattr(state, name) for state in states)
        for name in (*COUNTERS, "users", "removals", "generation", "backlog")
    }
    return State(
        rule=next((state.rule for state in states if state.rule), ""),
        items=" ".join(state.items for state in states),
        commit=" ".join(state.commit for state in states),
        format=min(state.format for state in states),
        catalogue=states[0].catalogue,
        described=states[0].described,
        placements=states[0].placements,
        numbered=len(states) * max(state.numbered for state in states),
        latest=" ".join(latest[:WITNESSES]),
        **sums,
    )
