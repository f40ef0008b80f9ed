"""One name's values for some items. Each distinct value is held once, and an item has its code."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from stream_recs.api.attributes import Value
from stream_recs.api.conditions.tree import Scalar
from stream_recs.arrays import Floats, Integers, Mask
from stream_recs.arrays.buffers import Growing

MISSING = 0  # the code of no value
_NUMERAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")  # "007" and a long barcode are codes
_TRUTHS = {"true": 1.0, "false": 0.0}
Held = Scalar | tuple[Scalar, ...] | None


def number_of(value: Held) -> float:
    """The number that a value is or spells, with 1 for true and 0 for false; or else NaN."""
    if isinstance(value, str):
        text = value.strip()
        return float(text) if _NUMERAL.fullmatch(text) else _TRUTHS.get(text.lower(), math.nan)
    return float(value) if isinstance(value, int | float) else math.nan


def spelling_of(value: Scalar) -> str:
    """The same for 42, 42.0 and "42"."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def members_of(value: Held) -> tuple[Scalar, ...]:
    """A single value is a list of one."""
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


class Column:
    def __init__(self, *, is_categories: bool = False) -> None:
        """Categories are compared without their letter case, and an item that has none has an empty list."""
        self.is_categories = is_categories
        self.values: list[Held] = [None]  # by code
        self._code_of: dict[Held, int] = {None: MISSING}
        self._lists_with: defaultdict[str, list[int]] = defaultdict(list)  # by a member's spelling, the lists' codes
        self._numbers = Growing(np.empty(0))
        self._codes = Growing(np.empty(0, np.int32))
        self.has_only_numbers = True

    @classmethod
    def of(cls, values: Iterable[Value], *, is_categories: bool = False) -> Self:
        column = cls(is_categories=is_categories)
        column.extend(values)
        return column

    @property
    def codes(self) -> Integers:
        """By item."""
        return self._codes.array

    @property
    def numbers(self) -> Floats:
        """By code: the `number_of` each value."""
        if len(self._numbers.array) < len(self.values):
            self._numbers.extend(np.array([number_of(value) for value in self.values[len(self._numbers.array) :]]))
        return self._numbers.array

    def extend(self, values: Iterable[Value]) -> None:
        self._codes.extend(np.fromiter(map(self._code, values), np.int32))

    def grow(self, item_count: int) -> None:
        self._codes.pad_to(item_count)

    def put(self, item: int, value: Value) -> None:
        self._codes.array[item] = self._code(value)

    def holding(self, members: Sequence[Scalar]) -> Mask:
        """By code, marks the values that equal any of these, and the lists that hold any.

        Two texts are equal only if they are the same. A number also equals a text that spells it.
        """
        marks = np.zeros(len(self.values), bool)
        numbers = [member for member in members if not isinstance(member, str)]
        if numbers:
            marks = np.isin(self.numbers, numbers)
        codes = []
        for member in members:
            spelling = self._spelling(member)
            codes += [self._code_of.get(spelling, MISSING), self._code_of.get(number_of(member), MISSING)]
            codes += self._lists_with.get(spelling, ())
        marks[codes] = True
        marks[MISSING] = False
        return marks

    def spellings(self, code: int) -> set[str]:
        """Those of a value, or of a list's members."""
        return {self._spelling(member) for member in members_of(self.values[code])}

    def _spelling(self, member: Scalar) -> str:
        spelling = spelling_of(member)
        return spelling.casefold() if self.is_categories else spelling

    def _code(self, given: Value) -> int:
        value = tuple(given) if isinstance(given, list) else given
        code = self._code_of.setdefault(value, len(self.values))
        if code == len(self.values):
            self.values.append(value)
            self.has_only_numbers = self.has_only_numbers and not math.isnan(number_of(value))
            if isinstance(value, tuple):
                for spelling in self.spellings(code):
                    self._lists_with[spelling].append(code)
        return code
