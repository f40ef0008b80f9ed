"""What the dashboard shows of the model."""

import numpy as np
from msgspec import Struct

from stream_recs.api import replies
from stream_recs.model.tables import Table
from stream_recs.read.history import UserFeatures
from stream_recs.read.reader import Reader, consistent
from stream_recs.read.signals import MEANINGS
from stream_recs.read.strategies.auto import STARTING_WEIGHTS, learned_weights
from stream_recs.read.totals import totals_of
from stream_recs.store.views.lagging import lagging
from stream_recs.store.views.view import View

_SAMPLED_ROWS = 200
_TYPICAL_USER = UserFeatures(visit=0.5, back=0.5, short=0.2, niche=0.1)  # has 25 items, each with 100 raters


class Overview(Struct, frozen=True):
    namespace: str
    stats: replies.Stats
    hits: int  # among the `lessons` of the stats
    weights: dict[str, float]  # of each signal in `auto`, for a typical user
    meanings: dict[str, str]  # of the same signals
    pair_density: float  # the share of item pairs that have a count, estimated from a sample of rows
    redis_bytes: int
    latency: list[tuple[float | None, int]] = []  # how many lists took at most each number of seconds


@consistent
def overview(reader: Reader) -> Overview:
    stats = reader.stats()
    view = reader.view
    typical = np.array(_TYPICAL_USER) @ learned_weights(view)
    weights = dict(zip(STARTING_WEIGHTS.signals, typical.tolist(), strict=True))
    namespace = reader.namespace
    density = lagging(view, _density)
    return Overview(
        namespace.name, stats, view.state.hits, weights, MEANINGS, density, namespace.connection.nodes.used_memory
    )


def _density(view: View) -> float:
    """The share of item pairs that have a count, from rows sampled evenly by their number of raters."""
    raters = totals_of(view).raters
    items = np.flatnonzero(raters)
    if len(items) < 2:
        return 0
    by_raters = items[np.argsort(raters[items])]
    step = len(items) // _SAMPLED_ROWS + 1
    sample = by_raters[step // 2 :: step]
    other_items = np.maximum(view.rows(Table.PAIRS, sample).lengths - 1, 0)
    return float(other_items.mean()) / (len(items) - 1)
