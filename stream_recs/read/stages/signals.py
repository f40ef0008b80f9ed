"""Works out signals for some candidates."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from stream_recs.arrays import Floats, Indexes, Scores
from stream_recs.arrays.grouping import add_times
from stream_recs.arrays.kernels import kernel
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Signal, TableRow

Group = tuple[tuple[TableRow, ...], Indexes]  # the rows of one table, and the indexes of their signals


def values_of(signals: Sequence[Signal], candidates: Candidates) -> Floats:
    """A row for each signal, and a column for each candidate."""
    if not len(candidates.items) or not signals:
        return np.zeros((len(signals), len(candidates.items)))
    return np.array([signal.values(candidates) for signal in signals])


def blended(signals: tuple[Signal, ...], weights: Floats, candidates: Candidates) -> Scores:
    """The sum of the signals, each times the weight at its index."""
    total = np.zeros(len(candidates.items))
    if not len(total):
        return total
    groups, others = _grouped(signals)
    for members, indexes in groups:
        _add_rows.run(total, weights.take(indexes), *members[0].table_of(members, candidates))
    for index in others:
        if weight := weights.item(index):
            total += weight * signals[index].values(candidates)
    return total


@lru_cache(maxsize=256)
def _grouped(signals: tuple[Signal, ...]) -> tuple[list[Group], list[int]]:
    """The signals that are rows of tables, table by table, and the indexes of the others."""
    tables: dict[type, dict[int, TableRow]] = defaultdict(dict)
    others = []
    for index, signal in enumerate(signals):
        if isinstance(signal.values, TableRow):
            tables[type(signal.values)][index] = signal.values
        else:
            others.append(index)
    return [(tuple(rows.values()), np.array(list(rows))) for rows in tables.values()], others


@kernel("&float64[:] float64[:] float32[:,:] int64[:] int64[:]")
def _add_rows(total: Scores, weights: Floats, table: Floats, rows: Indexes, columns: Indexes) -> None:
    sums = np.zeros(table.shape[1] + 1, np.float32)
    for index in range(len(rows)):
        add_times(sums, table[rows[index]], np.float32(weights[index]))
    total += sums[columns]
