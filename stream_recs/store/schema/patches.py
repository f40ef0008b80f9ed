"""A long profile is sent to Redis as a patch: the spans of the stored one that stay, and the bytes between them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_recs.arrays import Array
from stream_recs.store.schema.profiles import decode_profiles

_WORTH_PATCHING = 16 << 10  # bytes
_WORTH_PATCHING_IN_PLACE = 128 << 10  # Redis then logs only what moves, but keeps as much spare room again


class Piece(NamedTuple):
    at: int  # in the new profile
    start: int
    end: int
    is_stored: bool  # or else its bytes are in the patch's text


class Patch(NamedTuple):
    text: bytes  # all that is new, end to end
    pieces: list[Piece]  # none if the text is the whole profile
    is_in_place: bool = False  # if so, what stays where it was is no piece


def patch_of(old: bytes, new: bytes) -> Patch:
    if min(len(old), len(new)) < _WORTH_PATCHING:
        return Patch(new, [])
    is_in_place = _WORTH_PATCHING_IN_PLACE <= len(old) <= len(new)
    text = b""
    pieces = []
    done = 0  # of the new profile
    for at, start, size in [*_shared_spans(old, new), (len(new), 0, 0)]:
        if at > done:
            pieces.append(Piece(done, len(text), len(text) + at - done, is_stored=False))
            text += new[done:at]
        if size and not (is_in_place and at == start):
            pieces.append(Piece(at, start, start + size, is_stored=True))
        done = at + size
    return Patch(text, pieces, is_in_place)


def _shared_spans(old: bytes, new: bytes) -> Iterator[tuple[int, int, int]]:
    """Where each starts in the new profile and in the old, and its size.

    They are the start and the end of each long part, since one event changes each in one place.
    """
    before, after = decode_profiles([old, new])
    done = 0
    for old_part, new_part in ((before.facts, after.facts), (before.event_ids, after.event_ids)):
        old_start = _start_of(old_part, old, 0)
        new_start = _start_of(new_part, new, done)
        done = new_start + len(new_part)
        old_bytes = np.frombuffer(old_part, np.uint8)
        new_bytes = np.frombuffer(new_part, np.uint8)
        head = _shared_start(old_bytes, new_bytes)
        tail = _shared_end(old_bytes[head:], new_bytes[head:])
        yield new_start, old_start, head
        yield done - tail, old_start + len(old_part) - tail, tail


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
