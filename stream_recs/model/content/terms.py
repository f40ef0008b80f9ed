"""Turns an item's catalogue entry into terms: its words, categories, labels and numbers."""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stream_recs.model.content.words import fold, words_of

MAX_TEXT_CHARACTERS = 500  # of the description and the texts in `data` together: the start says what an item is
_MAX_LABEL_CHARACTERS = 60
_LARGEST_NUMBER = 1e300

_LINK = re.compile(r"(\w+://|www\.|/|data:)\S*|\S+\.(jpe?g|png|gif|webp|avif|svg|pdf|mp[34]|html?)(\?\S*)?", re.I)
_CODE = re.compile(r"(?=.*\d)[!-~]+")  # such as AB-1234: its parts are not words
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_NAME_OF_CODE = re.compile(r"(?i:(\b|_)(id|sku|ean|upc|gtin|isbn|code|barcode)\d*)$|[a-z](Id|ID|Code)$")
_CATEGORY_LEVEL = re.compile(r"\s*[>/]\s*")


@dataclass(frozen=True, slots=True)
class Content:
    """What the catalogue says about an item."""

    title: str | None = None
    description: str | None = None
    categories: Sequence[str] | None = None
    data: Mapping[str, object] | None = None
    vector: Sequence[float] | None = None


class Field(IntEnum):
    """Where a term comes from, which decides its weight."""

    TITLE = 0
    TEXT = 1  # a word of the description, or of a text in `data`
    CATEGORY = 2
    LABEL = 3  # a name in `data` together with its short text, code or truth value
    NUMBER = 4  # a name in `data`; the term's `value` is the number


TERM = np.dtype([("hash", "<u4"), ("field", "u1"), ("value", "<f8")])
_pack_term = struct.Struct("<IBd").pack


def encode(content: Content) -> bytes:
    """The item's distinct terms, as packed `TERM` records. They depend on no other item."""
    fields = dict.fromkeys(words_of(content.title or ""), Field.TITLE)
    for category in content.categories or ():
        for level in _levels(category):
            fields[f"category:{level}"] = Field.CATEGORY

    numbers: dict[str, float] = {}
    texts = [content.description] if content.description else []
    for name, value in _leaves(content.data or {}):
        number = _as_number(name, value)
        if number is not None:
            numbers[f"number:{name}"] = number
            continue
        text = str(value).strip()
        if not text or _LINK.fullmatch(text):
            continue
        if len(text) <= _MAX_LABEL_CHARACTERS:
            fields[f"label:{name}={fold(text)}"] = Field.LABEL
        if isinstance(value, str) and not _CODE.fullmatch(text) and not _NAME_OF_CODE.search(name):
            texts.append(text)
    if texts:
        for word in words_of(" ".join(texts), MAX_TEXT_CHARACTERS):
            fields.setdefault(word, Field.TEXT)

    records = [_pack_term(zlib.crc32(term.encode()), field, 0) for term, field in fields.items()]
    records += [_pack_term(zlib.crc32(term.encode()), Field.NUMBER, number) for term, number in numbers.items()]
    return b"".join(records)


def _levels(category: str) -> list[str]:
    """A category and those above it: "Home > Mugs" gives "home" and "home/mugs"."""
    if ">" not in category and "/" not in category:
        return [fold(category)]
    parts = _CATEGORY_LEVEL.split(fold(category).strip("/ "))
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Each plain value in some JSON, with its path. The members of a list share one path, which holds `[]`."""
    if isinstance(value, str | int | float):
        yield name, value
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _leaves(member, f"{name}[]")
    elif isinstance(value, Mapping):
        for key in sorted(value):
            yield from _leaves(value[key], f"{name}.{key}")


def _as_number(name: str, value: object) -> float | None:
    """The value as a quantity, if it is one. Truth values, codes and the members of lists are not."""
    if isinstance(value, bool) or "[]" in name or _NAME_OF_CODE.search(name):
        return None
    if isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER:
        return float(value)
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return float(value)
    return None
