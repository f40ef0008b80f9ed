"""Users shared with the items that the user has liked lately. They are Slope One's counts."""

from operator import attrgetter

from stream_recs.model.relations import Relation
from stream_recs.read.related import personal_signal, shared_users

SIGNAL = personal_signal(
    "together",
    Relation.COSINE,
    attrgetter("recency"),
    starting_weight={"visit": 0.18, "back": 1.32, "undated": 1.5, "short": -0.28, "niche": 0.56},
    sums_of=shared_users,
)
