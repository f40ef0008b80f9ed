"""Families: items that are variants of one product, such as its sizes."""

from collections import defaultdict

import numpy as np

from stream_recs.arrays import Integers, ItemNumbers, Mask, Scores
from stream_recs.arrays.buffers import Growing

_NONE = 0


class Families:
    """By item number."""

    def __init__(self, item_names: list[str]) -> None:
        self._item_names = item_names
        self._numbers: dict[str | None, int] = {None: _NONE}  # of the families, by name
        self._family = Growing(np.empty(0, np.int32))
        self._members: defaultdict[int, set[int]] = defaultdict(set)
        self._place = Growing(np.empty(0, np.int32))  # among its family, in the order of their ids
        self._unordered: set[int] = set()  # the families that have gained a member since `_place` was set

    def __bool__(self) -> bool:
        return len(self._numbers) > 1

    def __contains__(self, name: object) -> bool:
        return name in self._numbers

    def grow(self, item_count: int) -> None:
        self._family.pad_to(item_count)
        self._place.pad_to(item_count)

    def put(self, item: int, name: str | None) -> None:
        old = int(self._family.array[item])
        new = self._numbers.setdefault(name, len(self._numbers))
        if new == old:
            return
        self._family.array[item] = new
        self._members[old].discard(item)
        if new != _NONE:
            self._members[new].add(item)
            self._unordered.add(new)

    def are_kin(self, items: ItemNumbers, others: ItemNumbers) -> Mask:
        """Marks the items that are in the family of any of the others."""
        is_theirs = np.zeros(len(self._numbers), bool)
        is_theirs[self._family.array.take(others)] = True
        is_theirs[_NONE] = False
        return is_theirs.take(self._family.array.take(items))

    def leaders(self, items: ItemNumbers, scores: Scores) -> Mask:
        """Marks the best of each family among the items, ties by id, and the items that are in none."""
        family = self._family.array.take(items)
        best = np.full(len(self._numbers), -np.inf)
        np.maximum.at(best, family, scores)
        place = np.where(scores == best.take(family), self._places().take(items), len(self._item_names))
        first = np.full(len(self._numbers), len(self._item_names), place.dtype)
        np.minimum.at(first, family, place)
        is_leader: Mask = (place == first.take(family)) | (family == _NONE)
        return is_leader

    def _places(self) -> Integers:
        while self._unordered:
            members = sorted(self._members[self._unordered.pop()], key=self._item_names.__getitem__)
            self._place.array[members] = np.arange(len(members))
        return self._place.array
