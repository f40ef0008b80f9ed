"""How `auto`'s learned weights and their precision are packed: each with the names of its features and signals."""

from functools import lru_cache

import numpy as np
from msgspec import Struct, msgpack

from stream_recs.arrays import Floats
from stream_recs.model.blend import Blend, Weights

_MARK = b"by name:"
# Format 1 stored bare numbers, in this order.
_FORMAT_1_FEATURES = ("base", "time_away", "inexperience", "last_item_rarity")
_FORMAT_1_SIGNALS = (
    *("together", "taste", "near", "next", "before", "next_to_last", "before_last", "predicted"),
    *("minutes", "hours", "day", "weeks", "shown", "fans", "new"),
)


class _Named(Struct, frozen=True, array_like=True):
    features: tuple[str, ...]
    signals: tuple[str, ...]
    numbers: bytes
    examples: int = 0


def pack_blend(blend: Blend) -> tuple[bytes, bytes]:
    """The weights, which every query reads, and the precision, which only training does."""
    return _packed(blend.weights, blend.weights.values), _packed(blend.weights, blend.precision)


@lru_cache(maxsize=256)
def unpack_weights(stored: bytes) -> Weights:
    named = _unpacked(stored)
    values = np.frombuffer(named.numbers, "<f8").reshape(len(named.features), len(named.signals))
    return Weights(named.features, named.signals, values, named.examples)


def unpack_blend(stored_weights: bytes, stored_precision: bytes) -> Blend:
    """The two are read apart, so a process with other signals may have written the precision in between."""
    weights = unpack_weights(stored_weights)
    named = _unpacked(stored_precision)
    if not named.numbers or (named.features, named.signals) != (weights.features, weights.signals):
        return Blend.starting_from(weights)
    return Blend(weights, np.frombuffer(named.numbers, "<f8").reshape(weights.values.size, -1))


def _packed(names: Weights, numbers: Floats) -> bytes:
    return _MARK + msgpack.encode(
        _Named(names.features, names.signals, numbers.astype("<f8").tobytes(), names.examples)
    )


def _unpacked(stored: bytes) -> _Named:
    if stored.startswith(_MARK):
        return msgpack.decode(stored.removeprefix(_MARK), type=_Named)
    return _Named(_FORMAT_1_FEATURES, _FORMAT_1_SIGNALS, stored)
