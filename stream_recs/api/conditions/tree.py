"""A condition once it is parsed. Each node knows its position in the text, so that an error can point at it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

Scalar = str | float | bool
_EXCERPT = 30  # characters on either side of an error


class ConditionError(ValueError):
    def __init__(self, cause: str, position: int) -> None:
        super().__init__(cause)
        self.position = position

    def located_in(self, text: str) -> str:
        """The message, with the part of the text that it is about."""
        before = text[max(self.position - _EXCERPT, 0) : self.position]
        after = text[self.position : self.position + _EXCERPT]
        return f"{self}, at character {self.position + 1}: {before}>>>{after}"


@dataclass(frozen=True, slots=True)
class Literal:
    position: int
    value: Scalar | None


@dataclass(frozen=True, slots=True)
class Name:
    position: int
    name: str
    of_source: bool = False


@dataclass(frozen=True, slots=True)
class Parameter:
    position: int
    name: str


@dataclass(frozen=True, slots=True)
class Operation:
    """The operators are `and or not`, `is null`, `in`, `< <= > >=` and `+ - * /`. `a = b` is `a in (b)`."""

    position: int
    operator: str
    operands: tuple["Node", ...]


Node = Literal | Name | Parameter | Operation


@dataclass(frozen=True)
class Condition:
    text: str
    tree: Node

    @cached_property
    def names(self) -> list[Name]:
        return [node for node in _nodes(self.tree) if isinstance(node, Name)]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [node for node in _nodes(self.tree) if isinstance(node, Parameter)]


def _nodes(tree: Node) -> Iterator[Node]:
    yield tree
    if isinstance(tree, Operation):
        for operand in tree.operands:
            yield from _nodes(operand)
