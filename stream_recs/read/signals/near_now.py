"""How often others met it within a few steps of the last few items of this visit."""

from operator import attrgetter

from stream_recs.model.relations import Relation
from stream_recs.read.related import personal_signal

SIGNAL = personal_signal(
    "near_now", Relation.NEARNESS, attrgetter("immediacy"), starting_weight={"visit": 1.75}, floor=0.02
)
