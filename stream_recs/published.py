"""Rows that `publish` sent from a file: undated ones share one stored time, and those already replayed are left out."""

import msgspec
import numpy as np

from stream_recs.arrays import Array, numbered
from stream_recs.events import Events, times
from stream_recs.store.shard import Shard
from stream_recs.store.sources import DIGEST_LENGTH, FILE, PUBLISHED, FilePosition, log_key


def place_published(shard: Shard, events: Events) -> tuple[Events, Array]:
    """The events that are left to apply, all timed, and a mark on each of the others."""
    if not any(events.log_key.tolist()):
        return events, np.zeros(len(events), bool)
    keys, file = numbered(events.log_key)
    firsts = [(key or "")[:DIGEST_LENGTH] for key in keys]
    replayed_events, undated_time = np.zeros(len(keys)), np.zeros(len(keys), np.int64)
    for place, stored in enumerate(shard.positions([f"{FILE}{first}:0" for first in firsts])):
        if stored:
            position = msgspec.json.decode(stored, type=FilePosition)
            shorter, longer = sorted((keys[place], log_key(position.head)), key=len)
            if longer.startswith(shorter):
                replayed_events[place], undated_time[place] = position.end, position.undated_time
    replayed = (events.log_row < replayed_events[file]) & events.log_key.astype(bool)

    if fresh := [place for place in np.unique(file[~replayed]).tolist() if keys[place]]:
        first_seen = shard.first_positions([PUBLISHED + firsts[place] for place in fresh], str(times.now()))
        undated_time[fresh] = np.where(undated_time[fresh], undated_time[fresh], list(map(int, first_seen)))
    return events.timed(undated_time[file], undated=True)[~replayed], replayed
