"""Runs a query's conditions on the catalogue.

The request's own are checked strictly, and an error points at the place. Those of a placement or the settings are
checked when they are saved, so that one odd item cannot take a page down, and their errors show nothing of them.
"""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from stream_recs.api import times
from stream_recs.api.attributes import Value
from stream_recs.api.conditions import ConditionError, parse
from stream_recs.api.conditions.tree import Name, Parameter
from stream_recs.api.errors import InputError
from stream_recs.arrays import Floats, ItemNumbers, Mask
from stream_recs.model.conditions.columns import Column
from stream_recs.model.conditions.evaluation import Mismatch, evaluate
from stream_recs.model.conditions.operands import Cells, Constant, Numbers, Operand
from stream_recs.model.first_times import NEVER
from stream_recs.read.totals import births_of
from stream_recs.store.views.catalogue import catalogue_of
from stream_recs.store.views.view import View


class Scope:
    """What the names in one query's conditions stand for. `source` is the id of the item that `source.` reads."""

    def __init__(self, view: View, params: Mapping[str, Value], source: str | None) -> None:
        self._view = view
        self._params = params
        self._source = source

    def check(self, option: str, text: str, *, is_strict: bool) -> None:
        """Refuses a condition that cannot be run, whatever the items."""
        condition = parse(text)
        for parameter in condition.parameters:
            if parameter.name not in self._params:
                raise InputError(f"params: has no value for :{parameter.name}")
        if self._source is None and any(name.of_source for name in condition.names):
            raise InputError(f"item: is missing; {option} compares with an item, or with the last of a cart")
        if not is_strict:
            return
        for name in condition.names:
            cause = unknown_name(self._view, name.name, is_quoted=text[name.position] == '"')
            if cause:
                raise InputError(f"{option}: {ConditionError(cause, name.position).located_in(text)}")

    def passing(self, option: str, text: str, items: ItemNumbers, *, is_strict: bool) -> Mask:
        """Marks the items for which the condition is true."""
        verdict = evaluate(parse(text).tree, self._look_up(lambda name: self._of_items(name, items)), len(items))
        for mismatch in verdict.mismatches:
            if isinstance(mismatch.node, Parameter):
                raise InputError(f"params: :{mismatch.node.name} must be a number")
            if is_strict:
                error = ConditionError(self._described(mismatch, items), mismatch.node.position)
                raise InputError(f"{option}: {error.located_in(text)}")
        return verdict.passes

    def passing_unknown(self, text: str, ids: Sequence[str]) -> Mask:
        """The same for items that the store has never heard of, which have only their ids."""

        def of_unknown(name: str) -> Operand:
            if name != "item":
                return Constant(() if name == "categories" else None)
            column = Column.of(ids)
            return Cells(column, column.codes)

        return evaluate(parse(text).tree, self._look_up(of_unknown), len(ids)).passes

    def _look_up(self, of_items: Callable[[str], Operand]) -> Callable[[Name | Parameter], Operand]:
        def look_up(node: Name | Parameter) -> Operand:
            if isinstance(node, Parameter):
                return Constant.of(self._params[node.name])
            return self._of_source(node.name.lower()) if node.of_source else of_items(node.name.lower())

        return look_up

    def _of_items(self, name: str, items: ItemNumbers) -> Operand:
        if name == "age":
            return Numbers(self._ages(items))
        column = catalogue_of(self._view).attributes.column(name)
        return Cells(column, column.codes.take(items))

    def _of_source(self, name: str) -> Operand:
        if name == "item":
            return Constant(self._source)
        source = self._view.items.numbers.get(self._source or "")
        if source is not None and name == "age":
            return Numbers(self._ages(np.array([source])).reshape(()))
        values = {} if source is None else catalogue_of(self._view).attributes.of(source)
        return Constant.of(values.get(name, [] if name == "categories" else None))

    def _ages(self, items: ItemNumbers) -> Floats:
        births = self._view.derived(births_of).take(items)
        return np.where(births == NEVER, np.nan, (times.now() - births) / times.HOUR)

    def _described(self, mismatch: Mismatch, items: ItemNumbers) -> str:
        operand = mismatch.operand
        if not isinstance(operand, Cells):
            return f"{reprlib.repr(getattr(operand, 'value', None))} is not a number"
        index = int(mismatch.is_affected.argmax())
        value = operand.column.values[operand.codes[index]]
        shown = reprlib.repr(list(value) if isinstance(value, tuple) else value)
        return f"the item {self._view.items.names[items[index]]!r} has {shown} here, which is not a number"


def unknown_name(view: View, name: str, *, is_quoted: bool = False) -> str | None:
    """What is wrong with a name that no item has, with the nearest one that some do."""
    attributes = catalogue_of(view).attributes
    if attributes.has(name.lower()):
        return None
    cause = f"no item has {name[:100]!r}"
    for nearest in get_close_matches(name.lower()[:100], attributes.names, 1):
        return f"""{cause}; the nearest name is {nearest if nearest.isidentifier() else f'"{nearest}"'}"""
    if is_quoted:
        return f"{cause}; a text takes single quotes"
    return f"{cause}; the names are {', '.join(attributes.names[:30])}"
