"""The view of several shards: their rows added up. Each numbers its items and users in its own way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import msgspec
import numpy as np

from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.arrays.buffers import Growing
from stream_recs.model.blend import Weights
from stream_recs.model.facts import Facts, key_of
from stream_recs.model.first_times import combined, never
from stream_recs.model.profiles import UNNUMBERED, Person, Profiles, key_of_user
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import Rows
from stream_recs.model.tables.trends import WITNESSES
from stream_recs.store.namespace import Namespace
from stream_recs.store.schema.profiles import unpack_profiles
from stream_recs.store.schema.state import COUNTERS, State
from stream_recs.store.views.shard_view import CACHE_BYTES, ShardView
from stream_recs.store.views.view import View


def view_of(namespace: Namespace, first_rule: Rule) -> View:
    return CombinedView(namespace, first_rule) if len(namespace.shards) > 1 else ShardView(namespace.home, first_rule)


class _AllItems:
    def __init__(self, views: list[ShardView]) -> None:
        self._views = views
        self._forget()

    def _forget(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self._sources = [view.items.names for view in self._views]
        self.of_shard = [Growing(np.empty(0, np.int32)) for _ in self._views]  # by the shard's number
        self.in_shard = [Growing(np.empty(0, np.int32)) for _ in self._views]  # the shard's number, or -1

    def __len__(self) -> int:
        return len(self.names)

    def catch_up(self) -> None:
        if any(view.items.names is not source for view, source in zip(self._views, self._sources, strict=True)):
            self._forget()
        news = [source[len(known.array) :] for source, known in zip(self._sources, self.of_shard, strict=True)]
        for name in (name for new in news for name in new if name not in self.numbers):
            self.numbers[name] = len(self.names)
            self.names.append(name)
        for new, ours, theirs in zip(news, self.of_shard, self.in_shard, strict=True):
            numbers = np.array([self.numbers[name] for name in new], np.int32)
            theirs.extend(np.full(len(self) - len(theirs.array), -1))
            theirs.array[numbers] = len(ours.array) + np.arange(len(new))
            ours.extend(numbers)


class CombinedView(View):
    """User number n of shard s is here n·shards + s."""

    def __init__(self, namespace: Namespace, first_rule: Rule) -> None:
        self._namespace = namespace
        self._count = len(namespace.shards)
        self._views = [ShardView(shard, first_rule, CACHE_BYTES // self._count) for shard in namespace.shards]
        self._items = _AllItems(self._views)
        super().__init__(namespace.home, self._items, first_rule)

    def refresh(self, user: str | None = None) -> Profiles:
        own = 0 if user is None else self._namespace.shard_index_of(key_of_user(user))
        profiles = [view.refresh(user if index == own else None) for index, view in enumerate(self._views)][own]
        self._items.catch_up()
        state = _summed([view.state for view in self._views])
        if (state.commit, state.items) != (self.state.commit, self.state.items):
            self._derived = {}
        self.state = state
        return self._translated(profiles, own)

    def other_profiles(self, user_numbers: Array) -> Profiles:
        nobody = unpack_profiles([], [])
        people = [Person()] * len(user_numbers)
        parts = [nobody.facts]
        for index, view in enumerate(self._views):
            owners = np.flatnonzero(user_numbers % self._count == index)
            if len(owners):
                found = self._translated(view.other_profiles(user_numbers[owners] // self._count), index)
                facts = found.facts
                parts.append(replace(facts, key=key_of(owners[facts.owner], facts.item, facts.key & 0xFF)))
                for owner, person in zip(owners.tolist(), found.people, strict=True):
                    people[owner] = person
        facts = Facts.join(parts)
        return replace(nobody, people=people, facts=facts[np.argsort(facts.key, kind="stable")])

    def each_row(self, table: Table, rows: Array, *, short: bool = False) -> list[tuple[Array, Array]]:
        def part(index: int) -> Rows:
            theirs = self._in_shard(index, table, rows)
            known = theirs >= 0
            found = self._views[index].rows(table, theirs[known], short=short).spread(known, len(rows))
            if table is Table.RATERS:
                return replace(found, columns=found.columns * self._count + index)
            return replace(found, columns=self._items.of_shard[index].array[found.columns])

        if not len(rows):
            return []
        total = reduce(Rows.plus, map(part, range(self._count)))
        return list(map(total.row, range(len(rows))))

    def dense(self, table: Table, rows: Sequence[int]) -> list[Array]:
        kept = self._derived.setdefault(table, {})
        missing = [row for row in rows if row not in kept]
        if missing:
            kept.update(zip(missing, self.matrix(table, np.array(missing)), strict=True))
        return [kept[row] for row in rows]

    def matrix(self, table: Table, rows: Array) -> Array:
        cells = np.zeros((len(rows), len(self.items)), np.uint64)
        for index, view in enumerate(self._views):
            theirs = self._in_shard(index, table, rows)
            columns = self._items.in_shard[index].array
            if len(view.items) and (known := theirs >= 0).any():
                part = view.matrix(table, theirs[known]).take(columns, axis=1, mode="wrap")
                part[:, np.flatnonzero(columns < 0)] = 0
                cells[slice(None) if known.all() else known] += part
        return cells

    def _in_shard(self, index: int, table: Table, rows: Array) -> Array:
        """A shard's numbers for the rows, or -1."""
        return self._items.in_shard[index].array[rows] if table.has_a_row_per_item else rows

    def learned_weights(self) -> list[tuple[Weights, int]]:
        return [learned for view in self._views for learned in view.learned_weights()]

    def first_times(self) -> Array:
        times = never(len(self.items))
        for view, numbers in zip(self._views, self._items.of_shard, strict=True):
            times[numbers.array] = combined(times[numbers.array], view.first_times())
        return times

    def _translated(self, profiles: Profiles, index: int) -> Profiles:
        def renumbered(person: Person) -> Person:
            return msgspec.structs.replace(person, number=person.number * self._count + index)

        people = [person if person.number == UNNUMBERED else renumbered(person) for person in profiles.people]
        facts = profiles.facts.renumbered(self._items.of_shard[index].array[profiles.facts.item])
        return replace(profiles, people=people, facts=facts)


def _summed(states: list[State]) -> State:
    latest = sorted((time for state in states for time in state.latest.split()), key=float, reverse=True)
    sums: dict[str, Any] = {
        name: sum(getattr(state, name) for state in states)
        for name in (*COUNTERS, "users", "removals", "generation", "backlog")
    }
    return State(
        rule=next((state.rule for state in states if state.rule), ""),
        items=" ".join(state.items for state in states),
        commit=" ".join(state.commit for state in states),
        catalogue=states[0].catalogue,
        numbered=len(states) * max(state.numbered for state in states),
        latest=" ".join(latest[:WITNESSES]),
        **sums,
    )
