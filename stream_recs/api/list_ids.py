"""A list's id, which events send back. It says where the list was shown and in what order, and nothing of its user."""

import secrets
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh32_digest

_HEAD = struct.Struct("<qiH")
_CHECK_BYTES = 3
_MARK_BYTES = 2
_MARKED_ITEMS = 24
MAX_LENGTH = 100


class Arm(int):
    """Where a list is counted: digests of its placement and its experiment, and its variant's number from 1."""

    WHOLE = 0xFF  # in place of an experiment and a variant, it stands for all of a placement's lists
    PLACEMENT_SHIFT = 32
    EXPERIMENT_SHIFT = 8

    @classmethod
    def of(cls, placement: str | None, experiment: int = 0, variant: int = 0) -> "Arm":
        digest = xxh3_64_intdigest((placement or "").encode()) >> 33
        return cls(digest << cls.PLACEMENT_SHIFT | experiment << cls.EXPERIMENT_SHIFT | variant)

    @property
    def placement(self) -> int:
        return self >> self.PLACEMENT_SHIFT

    @property
    def experiment(self) -> int:
        return (self % (1 << self.PLACEMENT_SHIFT)) >> self.EXPERIMENT_SHIFT


class ListId(NamedTuple):
    arm: int
    serial: int  # random, so that it tells one user's lists apart
    offset: int
    marks: bytes  # a short digest of each of its first items

    def index_of(self, item: str) -> int:
        """The item's place in the whole list, from 0. One that is not marked counts as following those that are."""
        mark = _mark(item)
        at = self.marks.find(mark)
        while at > 0 and at % _MARK_BYTES:
            at = self.marks.find(mark, at + 1)
        return self.offset + (at if at >= 0 else len(self.marks)) // _MARK_BYTES


def new_list_id(arm: int, offset: int, items: Sequence[str]) -> str:
    head = _HEAD.pack(arm, secrets.randbits(31), min(offset, 0xFFFF))
    body = head + b"".join(map(_mark, items[:_MARKED_ITEMS]))
    # It starts with a letter, so that no shell takes it for a flag and no spreadsheet for a formula.
    return "L" + urlsafe_b64encode(body + _check(body)).decode().rstrip("=")


@lru_cache(maxsize=4096)
def read_list_id(text: str) -> ListId | None:
    """None if it is not the id of a list, whole."""
    try:
        packed = urlsafe_b64decode(text[1:] + "==")
    except ValueError:
        return None
    body = packed[:-_CHECK_BYTES]
    if len(body) < _HEAD.size or packed[-_CHECK_BYTES:] != _check(body):
        return None
    arm, serial, offset = _HEAD.unpack_from(body)
    return ListId(arm, serial, offset, body[_HEAD.size :]) if arm >= 0 else None


def _mark(item: str) -> bytes:
    return xxh32_digest(item.encode())[:_MARK_BYTES]


def _check(body: bytes) -> bytes:
    return xxh32_digest(body)[:_CHECK_BYTES]
