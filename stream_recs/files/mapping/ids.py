"""Ids as tools save them."""

import re

from stream_recs.api.events.validation import Column
from stream_recs.files.mapping.rows import converted

_ROUNDED = re.compile(r"\s*-?\d[.,]\d{1,9}E\+\d\d\s*")
_FORMULA = re.compile(r'\s*="(.*)"\s*')
_WHOLE_NUMBERS = re.compile(r"(?: *+(?:-?\d++(?:\.0)?+|[a-zA-Z/]{2,9})?+ *+\n)*+")  # with the odd NaN or guest


def cleaned_ids(column: Column, field: str, *, is_table: bool) -> Column:
    """Takes off a spreadsheet's `="..."`, and the `.0` that a data frame gives a whole column of numbers."""
    texts = "\n".join([value for value in column.values if type(value) is str]) + "\n"
    if "E+" in texts:
        column = converted(column, unrounded, field)
    if is_table and '="' in texts:
        column = converted(column, _unquoted, field)
    if is_table and ".0" in texts and _WHOLE_NUMBERS.fullmatch(texts):
        column = converted(column, lambda one: one.strip().removesuffix(".0") if isinstance(one, str) else one, field)
    return column


def unrounded(value: object) -> object:
    if isinstance(value, str) and _ROUNDED.fullmatch(value):
        raise ValueError("was rounded by a spreadsheet: export that column as text")
    return value


def _unquoted(value: object) -> object:
    match = _FORMULA.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else value
