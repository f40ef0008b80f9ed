"""How a trail is packed: the records of each of its parts, without their first field, which is the owner."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stream_recs.arrays import Records
from stream_recs.model.trails import NO_TRAILS, Trails

PackedTrail = tuple[bytes, bytes, bytes]
_OWNER_BYTES = 4
_EMPTY = (b"", b"", b"")


def pack_trails(trails: Trails, users: int) -> list[PackedTrail | None]:
    if not len(trails):
        return [None] * users
    by_user = zip(*(_split(part, users) for part in trails.parts), strict=True)
    return [None if trail == _EMPTY else trail for trail in by_user]


def unpack_trails(packed: Sequence[PackedTrail | None]) -> Trails:
    if not any(packed):
        return NO_TRAILS
    by_part = zip(*(trail or _EMPTY for trail in packed), strict=True)
    return Trails(*(_joined(parts, none) for parts, none in zip(by_part, NO_TRAILS.parts, strict=True)))


def _stored_type(part: Records) -> np.dtype[np.void]:
    return np.dtype([("owner", "<i4"), ("rest", f"V{part.itemsize - _OWNER_BYTES}")])


def _split(part: Records, users: int) -> list[bytes]:
    rest = part.view(_stored_type(part))["rest"]
    packed = rest.tobytes()
    edges = part["owner"].searchsorted(np.arange(users + 1)) * rest.itemsize
    return [packed[start:end] for start, end in pairwise(edges.tolist())]


def _joined(parts: Sequence[bytes], none: Records) -> Records:
    """`none` is an empty array of the records' type."""
    if not any(parts):
        return none
    stored_type = _stored_type(none)
    rest = np.frombuffer(b"".join(parts), stored_type["rest"])
    joined = np.empty(len(rest), stored_type)
    joined["owner"] = np.arange(len(parts)).repeat([len(part) // rest.itemsize for part in parts])
    joined["rest"] = rest
    return joined.view(none.dtype)
