"""Shortlists: the strongest cells of a long row, so that the cost of `auto` does not grow with a row's length."""

import numpy as np

from stream_recs.arrays import Cells, Integers, ItemNumbers
from stream_recs.model.tables import Table
from stream_recs.model.tables.sparse import unpack

SHORTLISTED = (Table.PAIRS, Table.SEQUENCES)
LONG = 4096  # a row with more cells than this has a shortlist
SHORT = 1024  # the most cells in a shortlist


def strength(table: Table, cells: Cells) -> Integers:
    """What each cell is ranked by: its count or, for sequences, the weight of its steps in both directions.

    A change that is added to a shortlist may subtract from a cell that is not in it. Such a cell is not positive.
    """
    count, total = unpack(cells)
    return np.where(np.minimum(count, total) < 0, 0, count + total) if table is Table.SEQUENCES else count


def shortlist(table: Table, columns: ItemNumbers, cells: Cells) -> tuple[ItemNumbers, Cells]:
    """The columns and cells of a row's `SHORT` strongest cells. Ties go to the higher column."""
    strengths = strength(table, cells)
    kept = np.flatnonzero(strengths > 0)
    if len(kept) > SHORT:
        kept = kept[np.argpartition((strengths[kept].astype(np.int64) << 32) | columns[kept], -SHORT)[-SHORT:]]
    return columns[kept], cells[kept]
