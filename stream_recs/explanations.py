"""A score's causes, in words that a site can show."""

from collections.abc import Sequence

import numpy as np

from stream_recs.model.facts import Kind, Word
from stream_recs.replies import Reason
from stream_recs.strategies.base import Cause, Context

_REASONS = 3


class Explainer:
    def __init__(self, context: Context) -> None:
        evidence = context.evidence
        deeds = {
            "liked": evidence.word == Word.LIKE,
            "disliked": evidence.word == Word.DISLIKE,
            "rated": evidence.word >= 0,
            "bought": evidence.purchases > 0,
            "played": evidence.has(Kind.PLAY),
            "saved": evidence.has(Kind.SAVE),
            "shared": evidence.has(Kind.SHARE),
            "viewed": evidence.has(Kind.VISIT),
            "skipped": evidence.skips > 0,
        }
        self._verbs = np.select(list(deeds.values()), list(deeds), "chose")
        self._items, self._names = evidence.item, context.view.items.names

    def reasons(self, causes: Sequence[Cause]) -> list[Reason]:
        """The largest causes that raise the score."""
        largest = sorted((cause for cause in causes if cause.amount > 0), key=lambda cause: -cause.amount)[:_REASONS]
        return list(map(self._reason, largest)) or [Reason("fills the list", 0)]

    def _reason(self, cause: Cause) -> Reason:
        if isinstance(cause.source, str):
            return Reason(cause.source, cause.amount)
        item = self._names[self._items[cause.source]]
        return Reason(f"because you {self._verbs[cause.source]} {item}", cause.amount, item)
