"""A long profile is sent to Redis as a patch: the spans of the stored one that stay, and the bytes between them."""

from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Array
from stream_recs.store.schema.profiles import decode_profiles

_WORTH_PATCHING = 16 << 10  # bytes


class Patch(NamedTuple):
    text: bytes  # all that is new, end to end
    spans: list[tuple[int, int, int]]  # each says after how many bytes of `text` it goes, and its old start and end


def patch_of(old: bytes, new: bytes) -> Patch:
    """It keeps the start and the end of each long part, since one event changes each in one place."""
    if min(len(old), len(new)) < _WORTH_PATCHING:
        return Patch(new, [])
    before, after = decode_profiles([old, new])
    text = b""
    spans = []
    done = 0  # of the new profile
    for old_part, new_part in ((before.facts, after.facts), (before.event_ids, after.event_ids)):
        old_start = _start_of(old_part, old, 0)
        new_start = _start_of(new_part, new, done)
        old_bytes = np.frombuffer(old_part, np.uint8)
        new_bytes = np.frombuffer(new_part, np.uint8)
        head = _shared_start(old_bytes, new_bytes)
        tail = _shared_end(old_bytes[head:], new_bytes[head:])
        for old_at, new_at, size in ((0, 0, head), (len(old_part) - tail, len(new_part) - tail, tail)):
            if size:
                text += new[done : new_start + new_at]
                spans.append((len(text), old_start + old_at, old_start + old_at + size))
                done = new_start + new_at + size
    return Patch(text + new[done:], spans)


def _start_of(part: bytes, profile: bytes, since: int) -> int:
    """Searching for all of a long part would be slow."""
    start = profile.index(part[:32], since)
    return start if profile.startswith(part, start) else profile.index(part, since)


def _shared_start(one: Array, other: Array) -> int:
    size = min(len(one), len(other))
    differs = (one[:size] != other[:size]).tobytes()
    return differs.index(1) if 1 in differs else size


def _shared_end(one: Array, other: Array) -> int:
    size = min(len(one), len(other))
    differs = (one[len(one) - size :] != other[len(other) - size :]).tobytes()
    return size - 1 - bytes(differs).rfind(1)
