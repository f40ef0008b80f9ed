"""How the operator wants the topic read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from stream_recs.errors import InputError
from stream_recs.events import fields, times
from stream_recs.mapping.options import MappingOptions


class Offsets(NamedTuple):
    partition: int
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class Choices:
    mapping: MappingOptions = field(default_factory=MappingOptions)
    since: int | None = None
    skipped: Sequence[Offsets] = ()
    accept_gap: bool = False

    @classmethod
    def of_flags(cls, mapping: MappingOptions, since: str | None, skipped: Sequence[str], accept_gap: bool) -> Self:
        try:
            time = None if since is None else times.read_time(since)
        except ValueError as cause:
            raise InputError(fields.complaint("--since", since, cause)) from None
        return cls(mapping, time, list(map(_offsets, skipped)), accept_gap)


def _offsets(text: str) -> Offsets:
    if not (match := re.fullmatch(r"(\d+):(\d+)-(\d+)", text)) or int(match[2]) > int(match[3]):
        raise InputError(fields.complaint("--skip-offsets", text, "is not a partition and a range, such as 2:100-250"))
    return Offsets(*map(int, match.groups()))
