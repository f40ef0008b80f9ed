"""What the clients send, as JSON. Only a data frame makes them import NumPy."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count, islice
from typing import Any, NamedTuple

import msgspec

from stream_recs.api import readers
from stream_recs.api.errors import InputError
from stream_recs.api.replies import Rejection
from stream_recs.client.calls import as_records, is_table

_UNFIT = (TypeError, ValueError, OverflowError, RecursionError)


def _plain(value: object) -> object:
    plain = readers.plain_value(value)
    if isinstance(plain, datetime):
        return plain.isoformat()
    if plain is not value:
        return plain
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


class Lines(NamedTuple):
    """Records as JSON, each with its index in what the caller gave; and those that could not be made into any."""

    texts: list[bytes]
    indexes: list[int]
    rejected: list[Rejection]


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except _UNFIT as cause:
        raise InputError(f"options: {cause}") from None


def event_lines(events: Any, mapping: Mapping[str, Any] | None = None) -> Lines:
    """An event with no id is given one, which serves only to make a retry safe."""
    new_ids = map(f"{readers.RETRY_ID}{secrets.token_hex(8)}-".__add__, map(str, count()))
    if is_table(events):
        return _lines_of_table(events, mapping or {}, new_ids)
    records = as_records(events, mapping)
    return _lines_of([{**one, "id": next(new_ids)} if _lacks_id(one) else one for one in records])


def entry_lines(entries: Any, mapping: Mapping[str, Any] | None = None) -> Lines:
    if not is_table(entries):
        return _lines_of(as_records(entries, mapping))
    from stream_recs.files.frames import entries_in

    records, rejected = entries_in(entries, mapping or {})
    return _lines_of(records)._replace(rejected=rejected)


def _lacks_id(event: object) -> bool:
    return isinstance(event, Mapping) and readers.is_absent(readers.plain_value(event.get("id")))


def _lines_of(records: Sequence[object]) -> Lines:
    lines = Lines([], [], [])
    for index, record in enumerate(records):
        try:
            lines.texts.append(_encode(record))
            lines.indexes.append(index)
        except _UNFIT as cause:
            lines.rejected.append(Rejection(index, str(cause)))
    return lines


def _lines_of_table(table: Any, mapping: Mapping[str, Any], new_ids: Iterator[str]) -> Lines:
    from stream_recs.api.events.encoding import encode_lines
    from stream_recs.api.rule import AnyType
    from stream_recs.files.frames import events_in

    checked = events_in(table, mapping, AnyType(), readers.PLACEHOLDER_USERS)
    ids = checked.events.id.copy()
    lacks_id = ~ids.astype(bool)
    ids[lacks_id] = list(islice(new_ids, int(lacks_id.sum())))
    rejected = [Rejection(index, cause) for index, cause in checked.rejected.items()]
    return Lines(encode_lines(replace(checked.events, id=ids)), checked.indexes.tolist(), rejected)
