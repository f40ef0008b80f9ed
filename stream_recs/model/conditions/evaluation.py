"""Evaluates a condition for many items at once, with SQL's three truth values."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from stream_recs.api.conditions.tree import Literal, Name, Node, Operation, Parameter
from stream_recs.arrays import Floats, Integers, Mask
from stream_recs.model.conditions.columns import members_of
from stream_recs.model.conditions.operands import (
    Cells,
    Constant,
    Numbers,
    Operand,
    has_only_numbers,
    overlap,
    texts_in_order,
)

Truths = Integers  # so `and` is the least of two, `or` the greatest, and `not` what is left of TRUE
FALSE, UNKNOWN, TRUE = np.arange(3, dtype=np.int8)
_AS_NUMBERS = np.array([0, np.nan, 1])
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
LookUp = Callable[[Name | Parameter], Operand]


class Mismatch(NamedTuple):
    """A value had to be a number, and was a text or a list. It counted as missing."""

    node: Node
    operand: Operand
    is_affected: Mask  # by item


class Verdict(NamedTuple):
    passes: Mask
    mismatches: list[Mismatch]  # only those that left the result unknown for some item


def evaluate(tree: Node, look_up: LookUp, item_count: int) -> Verdict:
    evaluation = _Evaluation(look_up)
    truths = evaluation.truths(tree)
    if not truths.ndim:
        truths = np.full(item_count, truths)
    mismatches = [one._replace(is_affected=one.is_affected & (truths == UNKNOWN)) for one in evaluation.mismatches]
    return Verdict(truths == TRUE, [one for one in mismatches if one.is_affected.any()])


def _truths(is_true: Mask, is_unknown: Mask) -> Truths:
    """No item may be marked in both."""
    return np.asarray(TRUE * is_true + is_unknown)


class _Evaluation:
    def __init__(self, look_up: LookUp) -> None:
        self._look_up = look_up
        self.mismatches: list[Mismatch] = []

    def truths(self, node: Node) -> Truths:
        match node:
            case Operation(_, "and", operands):
                return np.asarray(reduce(np.minimum, map(self.truths, operands)))
            case Operation(_, "or", operands):
                return np.asarray(reduce(np.maximum, map(self.truths, operands)))
            case Operation(_, "not", [operand]):
                return np.asarray(TRUE - self.truths(operand))
            case Operation(_, "is null", [operand]):
                return np.asarray(TRUE * self._operand(operand).is_missing)
            case Operation(_, "in", [left, *members]):
                return self._membership(left, members)
            case Operation(_, comparator, [left, right]) if comparator in _ORDERS:
                return self._comparison(comparator, left, right)
        numbers = self._numbers(node, self._operand(node))
        return _truths(np.abs(numbers) > 0, np.isnan(numbers))

    def _operand(self, node: Node) -> Operand:
        match node:
            case Literal(_, value):
                return Constant(value)
            case Name() | Parameter():
                return self._look_up(node)
            case Operation(_, symbol, [left, right]) if symbol in _ARITHMETIC:
                return self._arithmetic(symbol, left, right)
        return Numbers(np.asarray(_AS_NUMBERS.take(self.truths(node))))

    def _numbers(self, node: Node, operand: Operand, where: Mask | bool = True) -> Floats:
        """The operand as numbers. Notes any value that is none, among the items that `where` marks."""
        numbers = operand.numbers
        if not has_only_numbers(operand):
            self.mismatches.append(Mismatch(node, operand, np.isnan(numbers) & ~operand.is_missing & where))
        return numbers

    def _arithmetic(self, symbol: str, left: Node, right: Node) -> Numbers:
        one, other = (self._numbers(node, self._operand(node)) for node in (left, right))
        with np.errstate(all="ignore"):
            result = _ARITHMETIC[symbol](one, other)
        return Numbers(np.where(other == 0, np.nan, result) if symbol == "/" else np.asarray(result))

    def _membership(self, node: Node, members: list[Node]) -> Truths:
        left = self._operand(node)
        operands = [self._operand(member) for member in members]
        constants = [one.value for one in operands if isinstance(one, Constant)]
        values = tuple(value for constant in constants for value in members_of(constant))
        if any(isinstance(value, bool) for value in values):  # "yes" must not pass for the opposite of true
            return self._equal_numbers(node, left, operands)
        rights: list[Operand] = [one for one in operands if not isinstance(one, Constant) or one.value is None]
        if values:
            rights.append(Constant(values))
        truths = (_truths(overlap(left, right), _is_null(left) | _is_null(right)) for right in rights)
        return np.asarray(reduce(np.maximum, truths, np.asarray(FALSE)))

    def _equal_numbers(self, node: Node, left: Operand, operands: list[Operand]) -> Truths:
        numbers = Numbers(self._numbers(node, left))
        truths = (_truths(overlap(numbers, right), numbers.is_missing | _is_null(right)) for right in operands)
        return np.asarray(reduce(np.maximum, truths))

    def _comparison(self, comparator: str, left_node: Node, right_node: Node) -> Truths:
        """Numbers, and texts that spell them, go by their size. Two other texts go by their characters."""
        order = _ORDERS[comparator]
        left = self._operand(left_node)
        right = self._operand(right_node)
        one = left.numbers
        other = right.numbers
        is_unknown = np.isnan(one) | np.isnan(other)
        if has_only_numbers(left) and has_only_numbers(right):
            return _truths(order(one, other), is_unknown)
        are_texts, are_in_order = texts_in_order(order, left, right)
        are_words = are_texts & _counts_as_word(left, right) & _counts_as_word(right, left) & is_unknown
        self._numbers(left_node, left, ~are_words & ~right.is_missing)
        self._numbers(right_node, right, ~are_words & ~left.is_missing)
        return _truths(np.where(are_words, are_in_order, order(one, other)), is_unknown & ~are_words)


def _counts_as_word(operand: Operand, other: Operand) -> Mask:
    """A text that spells a number is one, unless it stands among other texts: "1984" may be a title."""
    is_among_texts = isinstance(operand, Cells) and not has_only_numbers(operand) and isinstance(other, Constant)
    return np.isnan(operand.numbers) | is_among_texts


def _is_null(operand: Operand) -> Mask:
    if isinstance(operand, Cells) and operand.column.is_categories:
        return np.array(False)
    return operand.is_missing
