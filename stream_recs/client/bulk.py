"""Makes lists for many users, in batches and on every core."""

import multiprocessing
import os
import signal
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from typing import NamedTuple

from stream_recs.api.queries import ListQuery
from stream_recs.api.settings import Settings
from stream_recs.arrays import kernels
from stream_recs.client.recommender import Recommender
from stream_recs.model.profiles import key_of_user
from stream_recs.read.bulk import Row, rows_for
from stream_recs.read.reader import Reader
from stream_recs.read.readiness import renewal
from stream_recs.store.namespace import Namespace

_ROWS_PER_BATCH = 2500
_FEW_USERS = 4000  # for so few, other processes are not worth starting
_MOST_PROCESSES = 8
_own_reader: list[Reader] = []  # in each of those processes


class Batch(NamedTuple):
    keys: Sequence[str]  # of profiles in one shard
    users: Sequence[str] | None  # their names, where those were given


def batches_of(namespace: Namespace, users: Sequence[str] | None, list_size: int) -> list[Batch]:
    """For these users, or for all."""
    size = max(_ROWS_PER_BATCH // list_size, 1)
    if users is None:
        by_shard = [sorted(shard.profile_keys()) for shard in namespace.shards]
        return [Batch(keys[at : at + size], None) for keys in by_shard for at in range(0, len(keys), size)]
    of_shard = defaultdict(list)
    for user in users:
        of_shard[namespace.shard_index_of(key_of_user(user))].append(user)
    parts = [own[at : at + size] for own in of_shard.values() for at in range(0, len(own), size)]
    return [Batch(list(map(key_of_user, part)), part) for part in parts]


def rows_by_batch(recs: Recommender, query: ListQuery, batches: Sequence[Batch]) -> Iterator[list[Row]]:
    """In the batches' order. Only a few are made ahead, so memory stays bounded."""
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    if processes == 1 or sum(len(batch.keys) for batch in batches) <= _FEW_USERS:
        reader = recs.reader()
        yield from (rows_for(reader, query, *batch) for batch in batches)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start, (recs.settings,)) as pool:
        coming: deque[Future[list[Row]]] = deque()
        for batch in batches:
            coming.append(pool.submit(_rows, query, batch))
            if len(coming) > 2 * processes:
                yield coming.popleft().result()
        for future in coming:
            yield future.result()


def _start(settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    kernels.compile_all()
    _own_reader.append(Recommender.from_settings(settings).reader())


def _rows(query: ListQuery, batch: Batch) -> list[Row]:
    (reader,) = _own_reader
    for _ in renewal(reader):
        pass
    return rows_for(reader, query, *batch)
