"""Pinned items, which stand at their positions and nowhere else."""

from stream_recs.arrays import ItemNumbers
from stream_recs.read.context import Context
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.filters import allowed, allowed_unknown, is_unseen


def pins_of(context: Context) -> dict[int, str]:
    """By index in the list, the pinned items that pass the filters."""
    query = context.query
    pins = [pin for pin in query.pin if query.candidates is None or pin["item"] in query.candidates]
    if not pins:
        return {}
    ids = [pin["item"] for pin in pins]
    numbers = context.view.numbers_of(ids)
    known = numbers[numbers >= 0]
    kept = known[allowed(context, known) & is_unseen(context, known)]
    passing = {context.view.items.names[item] for item in kept.tolist()}
    passing.update(allowed_unknown(context, ids))
    return {pin["position"] - 1: pin["item"] for pin in pins if pin["item"] in passing}


def pinned_items(context: Context) -> ItemNumbers:
    numbers = context.view.numbers_of(list(context.shared(pins_of).values()))
    return numbers[numbers >= 0]


def drop_pinned(context: Context, ranking: Ranking) -> Ranking:
    """Takes the pinned items out, and their families. The page puts them in their places."""
    if not context.query.pin:
        return ranking
    return ranking.only(~context.stand_for(ranking.items, context.shared(pinned_items)))
