"""Shortlists: the strongest cells of a long row, so that the cost of `auto` does not grow with a row's length."""

import numpy as np

from stream_recs.arrays import Array
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack

SHORTLISTED = (Table.PAIRS, Table.SEQUENCES)
LONG = 4096
SHORT = 1024  # a row with more cells than the first is cut to the second


def strength(table: Table, cells: Array) -> Array:
    """A change that is added to a shortlist may take back from a cell that is not in it. Such a cell has none."""
    count, total = unpack(cells)
    return np.where(np.minimum(count, total) < 0, 0, count + total) if table is Table.SEQUENCES else count


def shortlist(table: Table, columns: Array, cells: Array) -> tuple[Array, Array]:
    strengths = strength(table, cells)
    kept = np.flatnonzero(strengths > 0)
    if len(kept) > SHORT:
        kept = kept[np.argpartition((strengths[kept].astype(np.int64) << 32) | columns[kept], -SHORT)[-SHORT:]]
    return columns[kept], cells[kept]
