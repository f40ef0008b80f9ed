"""Telling a second export of the same hours from another server's log of them.

The store keeps a sample of each log's rows, as times and digests. Of those that fall within a new log's times, an
export of the same events holds most, and another server's log next to none.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence

import numpy as np

from stream_recs.arrays import Array
from stream_recs.errors import LogError
from stream_recs.events import Events, times
from stream_recs.logs.identity import EVENTS_PER_STEP, fingerprints, since_flag
from stream_recs.logs.reader import Log
from stream_recs.model.event_ids import REMEMBERED_FOR
from stream_recs.store.shard import Shard
from stream_recs.store.sources import SAMPLE, FilePosition

_SPREAD, _EDGE = 4000, 48  # rows from all over, and from each end, where exports usually meet
_SAME_SHARE = 0.2
_MIXERS = np.array([pow(0x9E37_79B9_7F4A_7C15, power, 1 << 64) for power in range(1, 11)], np.uint64)


def sample_of(events: Events) -> str:
    dated = np.flatnonzero(events.time)
    dated = dated[np.argsort(events.time[dated], kind="stable")]
    chosen = np.unique(np.concatenate([dated[:_EDGE], dated[:: len(dated) // _SPREAD + 1], dated[-_EDGE:]]))
    return b64encode(np.stack([events.time[chosen], _digests(events[chosen])]).astype("<i8").data).decode()


def refuse_overlap(log: Log, new: Events, others: Mapping[str, FilePosition], shards: Sequence[Shard]) -> None:
    """`new` is the part of the log that is about to be applied."""
    if log.of_rejects or not len(dated := new.time[new.time != 0]):
        return
    first, last = dated.min(), dated.max()
    for source, other in sorted(others.items(), key=lambda entry: -(entry[1].latest or 0)):
        if other.earliest is None or other.latest is None or other.earliest > last or other.latest < first:
            continue
        if times.now() - other.undated_time < REMEMBERED_FOR - times.DAY and new.id.astype(bool).all():
            continue  # the ids still tell the repeats
        sample = max((shard.positions([SAMPLE + source])[0] for shard in shards), key=len)
        time, digest = np.frombuffer(b64decode(sample), "<i8").reshape(2, -1)
        expected = digest[(time >= first) & (time <= last)]
        found, places = np.zeros(len(expected), bool), np.flatnonzero(np.isin(new.time, time))
        for at in range(0, len(places), EVENTS_PER_STEP):
            found |= np.isin(expected, _digests(new[places[at : at + EVENTS_PER_STEP]]))
        if found.any() and found.mean() >= _SAME_SHARE:
            older = f", --until {times.write_time(other.earliest)} for what is older" * int(first < other.earliest)
            raise LogError(
                f"{log.path}: has the same rows as {other.name}, which was replayed before, for the times that both "
                f"cover, so they would count twice. Pass {since_flag(other.latest)} to take only what is newer{older}, "
                "or --as-new if they really are other events"
            )


def _digests(events: Events) -> Array:
    numbers = fingerprints(events).view(np.uint64)
    return ((numbers ^ (numbers >> np.uint64(32))) @ _MIXERS).view(np.int64)
