"""JSON text to records. What the quick parser refuses goes to the standard one, which reads NaN and names faults."""

import json
import math
from collections.abc import Iterable
from typing import TypeVar

import msgspec

MAX_RECORDS = 100_000
MAX_DEPTH = 64
TOO_DEEP = f"JSON nested too deeply: the limit is {MAX_DEPTH} levels"
T = TypeVar("T")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as signed bytes
_decode_quickly = msgspec.json.Decoder().decode


class TooMany(ValueError):
    pass


class Undecodable(ValueError):
    def __init__(self, cause: str, text: str) -> None:
        super().__init__(cause)
        self.text = text


def decode_lines(lines: Iterable[str]) -> list[object]:
    """One record for each line of NDJSON. An exception stands for a line that is not JSON."""
    return [_decode(line) for line in lines]


def decode_body(body: bytes) -> list[object]:
    """The records of one object, an array or NDJSON. Raises ValueError if it is none of them, or holds too many."""
    try:
        text = body.decode("utf-8-sig").strip()
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 text, at byte {error.start + 1}") from None
    whole = _decode(text) if text else []
    if isinstance(whole, dict):
        return [whole]
    if isinstance(whole, list):
        return _limited(whole)
    if not isinstance(whole, Exception):
        raise ValueError("expected a JSON object, an array of them, or NDJSON")
    if not text.startswith("["):
        records = decode_lines(_limited([line for line in text.split("\n") if line.strip()]))
        if any(isinstance(record, dict) for record in records):
            return records
    raise whole


def check_depth(text: str | bytes, limit: int = MAX_DEPTH) -> None:
    """Raises ValueError if JSON text nests arrays and objects too deeply. It need not have been parsed, or be valid."""
    if len(text) <= limit:
        return
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if data.count(b"{") + data.count(b"[") <= limit:
        return
    import numpy as np  # only here, since the clients do without it

    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    # Dropping adjacent quotes leaves each bracket inside or outside a string, as it was, and few pieces to split.
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    if np.frombuffer(brackets.translate(_STEPS), np.int8).cumsum(dtype=np.int32).max(initial=0) > limit:
        raise ValueError(TOO_DEEP)


def within_depth(value: object, text: str, limit: int = MAX_DEPTH) -> object:
    """The value that was parsed from `text`, or an exception to stand for it if it is nested too deeply."""
    try:
        check_depth(text, limit)
    except ValueError:
        return Undecodable(TOO_DEEP, text)
    return value


def _limited(records: list[T]) -> list[T]:
    if len(records) > MAX_RECORDS:
        raise TooMany(f"more than {MAX_RECORDS:,} events: send them in smaller batches")
    return records


def _decode(text: str) -> object:
    value = _parse(text)
    if len(text) <= 2 * MAX_DEPTH or isinstance(value, Undecodable):  # each level takes two characters
        return value
    # An array around events is no part of them.
    return within_depth(value, text, MAX_DEPTH + 1 if isinstance(value, list) else MAX_DEPTH)


def _parse(text: str) -> object:
    try:
        return _decode_quickly(text)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(text, parse_constant=lambda _: math.inf)  # from Python, NaN would mean absent
    except RecursionError:
        return Undecodable(TOO_DEEP, text)
    except json.JSONDecodeError as error:
        return Undecodable(f"not valid JSON: {error.msg.lower()} at character {error.pos + 1}", text)
    except ValueError:
        return Undecodable("a JSON number with thousands of digits", text)
