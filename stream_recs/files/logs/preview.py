"""A dry run: what would be made of a log."""

import json
from collections import Counter
from typing import Any

from msgspec import Struct

from stream_recs.api.events.encoding import encode_lines
from stream_recs.api.times import write_time
from stream_recs.files.logs.reader import Log

_EXAMPLES = 5


class Preview(Struct, frozen=True):
    file: str
    mapping: list[str]
    events: int
    users: int
    items: int
    types: dict[str, int]
    earliest: str | None
    latest: str | None
    samples: list[dict[str, Any]]
    rejected: int
    causes: dict[str, int]  # by field
    skipped: int
    obstacle: str | None  # what would stop a real run


def preview(log: Log) -> Preview:
    events = log.events
    dated = events.time[events.time != 0]
    samples = events[:_EXAMPLES]
    shown = [json.loads(line) for line in encode_lines(samples)]
    for event, time in zip(shown, samples.time.tolist(), strict=True):
        if time:
            event["time"] = write_time(time)
    return Preview(
        file=str(log.path).encode(errors="replace").decode(),
        mapping=log.notes,
        events=len(events),
        users=len(set(events.user)),
        items=len(set(events.item)),
        types=dict(Counter(events.type).most_common()),
        earliest=write_time(int(dated.min())) if len(dated) else None,
        latest=write_time(int(dated.max())) if len(dated) else None,
        samples=shown,
        rejected=len(log.bad_rows),
        causes=dict(Counter(bad.cause.partition(":")[0] for bad in log.bad_rows.since()).most_common(_EXAMPLES)),
        skipped=log.skipped,
        obstacle=log.obstacle,
    )
