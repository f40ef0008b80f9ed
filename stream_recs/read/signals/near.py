"""How often others met it within a few steps of the items that the user has liked lately."""

from operator import attrgetter

from stream_recs.model.relations import Relation
from stream_recs.read.related import personal_signal

SIGNAL = personal_signal(
    "near",
    Relation.ROOT_NEARNESS,
    attrgetter("recency"),
    starting_weight={"visit": 1.16, "back": 0.67, "short": 1.53, "niche": 0.39},
)
