"""Users shared with the last few items of this visit."""

from operator import attrgetter

from stream_recs.model.relations import Relation
from stream_recs.read.related import personal_signal

SIGNAL = personal_signal(
    "together_now", Relation.COSINE, attrgetter("immediacy"), starting_weight={"visit": 1.27}, floor=0.02
)
