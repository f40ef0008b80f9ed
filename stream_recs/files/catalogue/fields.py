"""Turns a file's cells into the catalogue's own forms."""

import json
import re
from contextlib import suppress
from typing import Any

from stream_recs.api import readers, times
from stream_recs.api.type_names import plain
from stream_recs.files.mapping.conventions import Conventions

_AVAILABLE = "instock available limitedavailability preorder backorder onbackorder lowstock onlineonly active"
_UNAVAILABLE = "outofstock soldout unavailable currentlyunavailable notavailable discontinued instoreonly inactive"
_AVAILABILITY = dict.fromkeys(_AVAILABLE.split(), True) | dict.fromkeys(_UNAVAILABLE.split(), False)
_FEW_SECONDS = 100_000 * times.SECOND
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "-1": False}


def is_flag(value: object) -> bool:
    return readers.is_absent(value) or _word(value) in _FLAGS


def converted(record: dict[str, Any], conventions: Conventions, *, spaced_categories: bool) -> object:
    """The record with its values in those forms, or a `ValueError` if one cannot be read.

    The fields `flag` and `is_shown` can make the item unavailable, `category NAME` says whether it is in that one,
    and `data NAME` is kept.
    """
    for field in ("data", "attributes", "vector"):
        if isinstance(record.get(field), str):
            with suppress(ValueError, RecursionError):
                record[field] = json.loads(record[field])
    for field, value in list(record.items()):
        kind, _, name = field.partition(" ")
        try:
            if value is None or isinstance(value, ValueError):
                continue
            if field == "categories":
                record[field] = _categories(value, spaced_categories)
            elif field == "description" and isinstance(value, list):
                record[field] = " ".join(map(str, value))
            elif field in ("published", "expires"):
                record[field] = times.write_time(_time(value, conventions))
            elif field == "available":
                record[field] = _availability(value)
            elif kind == "category":
                record["categories"] = record.get("categories", []) + ([name] if readers.read_truth(value) else [])
            elif name:
                record["data"] = (record.get("data") or {}) | {name: value}
        except (ValueError, TypeError, OverflowError) as cause:
            return ValueError(readers.complaint(field, value, cause))
    for flag in (record.pop("flag", None), record.pop("is_shown", None)):
        if flag is not None:
            record["available"] = _FLAGS[_word(flag)] and record.get("available") is not False
    return next((value for value in record.values() if isinstance(value, ValueError)), record)


def _word(value: object) -> str:
    return str(value).strip().lower().removeprefix("'").removesuffix(".0")  # exports write -1 as '-1


def _time(value: object, conventions: Conventions) -> int:
    time = conventions.time(value)
    if 0 < time < _FEW_SECONDS and _word(value).replace(".", "").isdecimal():
        raise ValueError("may be a year or a spreadsheet's days: pass --time-format %Y or --time-format excel")
    return time


def _availability(value: object) -> bool:
    """From a flag, a number of units, or words such as `out of stock` or `https://schema.org/InStock`."""
    if re.fullmatch(r"-?\d+", _word(value)):
        return int(_word(value)) > 0
    found = _AVAILABILITY.get(plain(str(value).rpartition("/")[2]))
    return readers.read_truth(value) if found is None else found


def _categories(value: object, is_spaced: bool) -> object:
    if isinstance(value, list):  # which may hold a list for each path
        return [name for member in value for name in (member if isinstance(member, list) else [member])]
    if not isinstance(value, str):
        return value
    separator = " " if is_spaced else r"\|" if "|" in value else r"(?<!\\)[,;]"
    return [name.replace("\\,", ",") for name in re.split(separator, value) if name.strip()]
