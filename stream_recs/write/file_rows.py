"""Prepares rows of files for the write path, from what the store remembers of their files."""

from dataclasses import replace

import numpy as np

from stream_recs.api import times
from stream_recs.arrays.grouping import numbered
from stream_recs.store.shard import Shard
from stream_recs.store.sources import is_read_otherwise, undated_time, upgraded_at
from stream_recs.write.batches import Batch
from stream_recs.write.screening import READ_OTHERWISE, RESPELLED


def with_files_known(batch: Batch, home: Shard, *, dry_run: bool) -> Batch:
    """Gives undated rows their file's time, and rejects those that may have been applied under another mapping."""
    events = batch.events
    is_wanted = np.ones(len(events), bool)
    files, file_of_row = numbered(events.file)
    for number, file in enumerate(files):
        if not file:
            continue
        own = file_of_row == number
        undated = own & events.undated
        if is_read_otherwise(home, file, dry_run=dry_run) and not file.as_new:
            batch.outcomes.reject(dict.fromkeys(batch.indexes[own].tolist(), READ_OTHERWISE))
            is_wanted &= ~own
            continue
        upgraded = upgraded_at(home) if file.respelled and not file.as_new else 0
        if upgraded:
            doubtful = undated | (own & (events.time <= upgraded))
            batch.outcomes.reject(dict.fromkeys(batch.indexes[doubtful].tolist(), RESPELLED))
            is_wanted &= ~doubtful
        if undated.any():
            time = undated_time(home, file, times.now(), dry_run=dry_run)
            events = replace(events, time=np.where(undated, time, events.time))
    return replace(batch, events=events)[is_wanted]
