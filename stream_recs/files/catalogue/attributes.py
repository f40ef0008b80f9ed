"""Turns the columns that are none of an item's fields into attributes. Each column's type is settled for the file."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

from stream_recs.api.attributes import BUILT_IN, MAX_ATTRIBUTES, Value, read_attributes
from stream_recs.api.type_names import without_type
from stream_recs.files.mapping.amounts import split_money
from stream_recs.files.mapping.conventions import Conventions

_NO_VALUE = ("n/a", "na", "#n/a", "nan", "null", "none", "-")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_NUMERAL = re.compile(r"[-+]?(\d*|\d{1,3}([.,'\s]\d{3})+)([.,]\d+)?|[-+]?\d\.\d+[eE][-+]0\d")
_CODE = re.compile(r"0\d+|\d{16,}")  # which a number would spoil
_LETTERED_CODE = re.compile(r"[A-Z]{3}\d|\d+[A-Z]{3}")
_KINDS = {bool: "true or false", int: "number", float: "number", str: "text", list: "list"}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]\d+)?")


class OtherColumns:
    """The cells of those columns, by item. Of several rows for an item, the last counts."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self.cells: dict[str, dict[str, Any]] = {}
        self.untyped: set[str] = set()  # the columns whose cells are all read as text
        self.point_is_usual = True
        self.notes: list[str] = []

    def attributes(self) -> dict[str, dict[str, Value]]:
        """By item. `notes` then says how each column was read."""
        by_item: dict[str, dict[str, Value]] = {}
        for name, values in self._columns():
            for item, value in values.items():
                by_item.setdefault(item, {})[name] = value
        if any(len(own) > MAX_ATTRIBUTES for own in by_item.values()):
            raise ValueError(f"has more than {MAX_ATTRIBUTES} attributes for an item: leave some out with --ignore")
        return by_item

    def _columns(self) -> Iterator[tuple[str, Mapping[str, Value]]]:
        described = []
        taken = set(BUILT_IN)
        for column, cells in self.cells.items():
            name = without_type(column).strip()
            while name.lower() in taken:
                name += "_"
            try:
                values = self._from_texts(cells) if column in self.untyped else dict(cells)
                kind = _kind_of(name, values.values())
            except ValueError as cause:
                self.notes.append(f"not used: {column[:40]}, which {cause}")
                continue
            taken.add(name.lower())
            described.append(f"{name} ({kind})" if name == column else f"{name} ({kind}, from {column})")
            yield name, values
        if described:
            self.notes.insert(0, f"attributes: {', '.join(described)}")

    def _from_texts(self, cells: Mapping[str, object]) -> dict[str, Value]:
        texts = {str(cell).strip() for cell in cells.values()}
        read = self._reader_for({text for text in texts if text.lower() not in _NO_VALUE})
        values = {text: None if read is not str and text.lower() in _NO_VALUE else read(text) for text in texts}
        return {item: values[str(cell).strip()] for item, cell in cells.items()}

    def _reader_for(self, texts: Collection[str]) -> Callable[[str], Value]:
        if not texts:
            return str
        if all(text.lower() in _TRUTHS for text in texts):
            return lambda text: _TRUTHS[text.lower()]
        amounts = _amounts(texts)
        if all(_NUMERAL.fullmatch(amount) and not _CODE.fullmatch(amount) for amount in amounts.values()):
            read = partial(self._conventions.number, point_is_usual=self.point_is_usual)
            numerals = {text: str(read(amount)) for text, amount in amounts.items()}
            if all(map(_PLAIN_NUMBER.fullmatch, numerals.values())):
                return lambda text: float(numerals[text]) if "." in numerals[text] else int(numerals[text])
        if any("|" in text for text in texts):
            return lambda text: [part.strip() for part in text.split("|") if part.strip()]
        return str


def _amounts(texts: Collection[str]) -> dict[str, str]:
    """Each text without its currency, if all have the same one and it is not part of a code such as ABC12."""
    split = {text: split_money(text.replace("'-", "-")) for text in texts}  # exports write -1 as '-1
    is_money = len({currency for _, currency in split.values()}) == 1 and not any(map(_LETTERED_CODE.match, texts))
    return {text: str(amount) if is_money else text for text, (amount, _) in split.items()}


def _kind_of(name: str, values: Collection[Value]) -> str:
    """Their types, in words. Raises `ValueError` if one cannot be an attribute."""
    distinct = {repr(value): value for value in values if value is not None}.values()
    for value in distinct:
        read_attributes({name: value})
    return " or ".join(sorted({_KINDS[type(value)] for value in distinct})) or "empty"
