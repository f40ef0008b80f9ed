"""JSON text to records. What the quick parser refuses goes to the standard one, which reads NaN and names faults."""

import json
from collections.abc import Iterable
from typing import TypeVar

import msgspec

MAX_RECORDS = 100_000
T = TypeVar("T")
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


def _limited(records: list[T]) -> list[T]:
    if len(records) > MAX_RECORDS:
        raise TooMany(f"more than {MAX_RECORDS:,} events: send them in smaller batches")
    return records


def _decode(text: str) -> object:
    try:
        return _decode_quickly(text)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(text)
    except RecursionError:
        return Undecodable("JSON nested too deeply", text)
    except json.JSONDecodeError as error:
        return Undecodable(f"not valid JSON: {error.msg.lower()} at character {error.pos + 1}", text)
    except ValueError:
        return Undecodable("a JSON number with thousands of digits", text)
