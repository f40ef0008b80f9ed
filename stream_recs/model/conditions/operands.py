"""What the parts of a condition come to, for some items at once, and how two of them compare."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_recs.api.attributes import Value
from stream_recs.arrays import Floats, Integers, Mask
from stream_recs.model.conditions.columns import MISSING, Column, Held, members_of, number_of, spelling_of

Order = Callable[[Any, Any], Any]  # such as `operator.lt`


@dataclass(frozen=True, slots=True)
class Constant:
    """The same for every item."""

    value: Held

    @classmethod
    def of(cls, value: Value) -> "Constant":
        return cls(tuple(value) if isinstance(value, list) else value)

    @property
    def numbers(self) -> Floats:
        return np.array(number_of(self.value))

    @property
    def is_missing(self) -> Mask:
        return np.array(self.value is None)


@dataclass(frozen=True, slots=True)
class Numbers:
    """Worked out for each item, with NaN where something is missing."""

    numbers: Floats

    @property
    def is_missing(self) -> Mask:
        return np.isnan(self.numbers)


@dataclass(frozen=True, slots=True)
class Cells:
    """Some items' values in a column."""

    column: Column
    codes: Integers

    @property
    def numbers(self) -> Floats:
        return self.column.numbers.take(self.codes)

    @property
    def is_missing(self) -> Mask:
        missing: Mask = self.codes == MISSING
        return missing


Operand = Constant | Numbers | Cells


def has_only_numbers(operand: Operand) -> bool:
    if isinstance(operand, Constant):
        return operand.value is None or not np.isnan(operand.numbers)
    return isinstance(operand, Numbers) or operand.column.has_only_numbers


def overlap(left: Operand, right: Operand) -> Mask:
    """Marks the items for which the two are equal, or one is in the other, or both are lists with a common member."""
    if isinstance(left, Constant) and not isinstance(right, Constant):
        return overlap(right, left)
    if isinstance(right, Constant):
        members = members_of(right.value)
        if isinstance(left, Numbers):
            return np.isin(left.numbers, [number_of(member) for member in members])
        cells = _as_cells(left)
        return cells.column.holding(members).take(cells.codes)
    if isinstance(left, Cells) and isinstance(right, Cells):
        ignores_case = left.column.is_categories or right.column.is_categories
        return _by_pair(lambda one, other: _values_overlap(one, other, ignores_case), left, right)
    equal: Mask = left.numbers == right.numbers
    return equal


def texts_in_order(order: Order, left: Operand, right: Operand) -> tuple[Mask, Mask]:
    """Marks the items for which both are texts, and those for which these texts are in that order."""
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        return np.array(False), np.array(False)

    def are_texts(one: Held, other: Held) -> bool:
        return isinstance(one, str) and isinstance(other, str)

    def are_in_order(one: Held, other: Held) -> bool:
        return are_texts(one, other) and bool(order(one, other))

    pair = _as_cells(left), _as_cells(right)
    return _by_pair(are_texts, *pair), _by_pair(are_in_order, *pair)


def _values_overlap(one: Held, other: Held, ignores_case: bool) -> bool:
    are_texts = isinstance(one, str) and isinstance(other, str)
    if not are_texts and number_of(one) == number_of(other):
        return True
    own, others = ({spelling_of(member) for member in members_of(value)} for value in (one, other))
    if ignores_case:
        return not {name.casefold() for name in own}.isdisjoint(map(str.casefold, others))
    return not own.isdisjoint(others)


def _as_cells(operand: Constant | Cells) -> Cells:
    if isinstance(operand, Cells):
        return operand
    column = Column.of([list(operand.value) if isinstance(operand.value, tuple) else operand.value])
    return Cells(column, column.codes.reshape(()))


def _by_pair(test: Callable[[Held, Held], bool], left: Cells, right: Cells) -> Mask:
    """Tests each distinct pair of values once."""
    width = len(right.column.values)
    pairs, indexes = np.unique(left.codes.astype(np.int64) * width + right.codes, return_inverse=True)
    results = [test(left.column.values[pair // width], right.column.values[pair % width]) for pair in pairs.tolist()]
    return np.array(results, bool).take(indexes)
