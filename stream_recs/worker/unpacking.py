"""Reads the events in a record's value, whatever it holds."""

import json
from collections.abc import Sequence
from contextlib import suppress

from stream_recs.api.decoding import decode_body
from stream_recs.files.mapping.finder import Unmapped
from stream_recs.files.mapping.translator import Translator

_FRAME_BYTES = 5  # a Schema Registry's zero byte and schema id
_MAX_REPEATED = 16 << 20


def decode_value(value: bytes | None) -> list[object]:
    """The events of JSON or NDJSON, bare or in a Schema Registry's framing. Raises ValueError if there are none."""
    if value is None:
        raise ValueError("the record is null")
    framed = value.startswith(b"\0") and len(value) >= _FRAME_BYTES
    body = value[_FRAME_BYTES:] if framed else value
    try:
        events = decode_body(body)
    except ValueError:
        if framed and not body.lstrip().startswith((b'{"', b"[{")):
            raise ValueError(
                "the record has a Schema Registry's framing around Avro, Protobuf or other bytes, and only JSON is read"
            ) from None
        raise
    if not events:
        raise ValueError("the record is empty")
    return events


class RecordTranslator(Translator):
    def expand_within_limit(self, events: list[object], value: bytes) -> list[object]:
        """Expands `each` lists. Every element gets a copy of its event, so a small record could fill the memory."""
        most_elements = value.count(b",") + 1
        if most_elements * len(value) > _MAX_REPEATED and sum(map(self._repeated_by, events)) > _MAX_REPEATED:
            raise ValueError(f"the record's `each` lists would repeat more than {_MAX_REPEATED >> 20} MiB of it")
        return self.expanded(events)[0]

    def _repeated_by(self, event: object) -> int:
        if isinstance(event, dict):
            with suppress(Unmapped):
                return _repeated(event, self.list_path(tuple(event)), 0)
        return 0


def _repeated(holder: object, path: Sequence[str], around: int) -> int:
    """How many characters the lists along the path copy to their elements. `around` is what encloses the holder."""
    if not path or not isinstance(holder, dict):
        return around
    key, *inner = path
    value = holder.get(key)
    around += len(json.dumps({name: one for name, one in holder.items() if name != key}))
    if isinstance(value, str):  # which may hold a list as JSON
        return around * (value.count(",") + 1)
    elements = value if isinstance(value, list) else [value]
    return sum(_repeated(element, inner, around) for element in elements)
