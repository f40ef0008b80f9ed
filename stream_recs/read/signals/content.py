"""How well a new item's content suits the user. It is only for those among a query's own `candidates`."""

import numpy as np

from stream_recs.arrays import Indexes, Scores
from stream_recs.model.content.new_items import MAX_NEW_USERS
from stream_recs.read.content import content_parts, content_scores, has_content
from stream_recs.read.context import Candidates
from stream_recs.read.definitions import Parts, Signal
from stream_recs.read.totals import totals_of


def _new(candidates: Candidates) -> Indexes:
    context = candidates.context
    if context.query.candidates is None or not has_content(context):
        return candidates.items[:0]
    return np.flatnonzero(totals_of(context.view).users[candidates.items] <= MAX_NEW_USERS)


def _values(candidates: Candidates) -> Scores:
    values = np.zeros(len(candidates.items), np.float32)
    new = candidates.shared(_new)
    if len(new):
        values[new] = content_scores(Candidates(candidates.context, candidates.items[new]))
    return values


def _parts(candidates: Candidates, indexes: Indexes) -> Parts:
    is_new = np.isin(indexes, candidates.shared(_new))
    if not is_new.any():
        return Parts([], np.zeros((len(indexes), 0)))
    sources, of_new = content_parts(candidates, indexes[is_new])
    amounts = np.zeros((len(indexes), len(sources)))
    amounts[is_new] = of_new
    return Parts(sources, amounts)


SIGNAL = Signal("content", _values, parts=_parts, starting_weight=8, is_learned=False, is_costly=True)
