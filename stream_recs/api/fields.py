"""How a field of an event or an item is declared. Its checks, its schema and its line in the docs follow from that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

MAX_ID_LENGTH = 256
ID = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_LENGTH}
TIME = {"type": ["string", "number"]}
AMOUNT = {"type": "number", "minimum": 0}
TRUTH = {"type": "boolean"}


@dataclass(frozen=True, slots=True)
class Field:
    meaning: str
    schema: Mapping[str, Any]  # in JSON Schema
    read: Callable[..., object]  # cleans a value, which is None if absent, or raises ValueError to say what is wrong
    dtype: type = object  # of its column in a batch of events
    column_names: str = ""  # what else files call it, with spaces between
    is_required: bool = False
    needs: str = ""  # "placeholders", "types" or "now", which `read` then takes before the value
    only_of_type: str = ""  # on events of other types it is ignored
