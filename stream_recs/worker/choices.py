"""How the operator wants the topic read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from stream_recs.api import readers, times
from stream_recs.api.errors import InputError
from stream_recs.api.mapping import MappingOptions
from stream_recs.kafka.positions import Offsets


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
            raise InputError(readers.complaint("--since", since, cause)) from None
        return cls(mapping, time, [_offsets(text) for text in skipped], accept_gap)


def _offsets(text: str) -> Offsets:
    match = re.fullmatch(r"(\d+):(\d+)-(\d+)", text)
    if not match or int(match[2]) > int(match[3]):
        raise InputError(readers.complaint("--skip-offsets", text, "is not a partition and a range, such as 2:100-250"))
    return Offsets(partition=int(match[1]), first=int(match[2]), last=int(match[3]))
