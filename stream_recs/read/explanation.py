"""A score's causes, in words that a site can show."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from stream_recs.api.replies import Reason
from stream_recs.model.facts import Kind, Word
from stream_recs.read.strategies.base import MOST_CAUSES, Cause, Context, Ranking
from stream_recs.store.views.catalogue import details

_ITEMS_AT_ONCE = 128


def causes_of(ranking: Ranking, items: Sequence[int]) -> list[list[Cause]]:
    """The causes of each item's score, asked for in batches that keep a strategy's arrays small."""
    batches = (np.array(items[at : at + _ITEMS_AT_ONCE]) for at in range(0, len(items), _ITEMS_AT_ONCE))
    return [causes for batch in batches for causes in ranking.causes(batch)]


class Explainer:
    def __init__(self, context: Context, cart: Collection[str]) -> None:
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
        self._items = evidence.item
        self._view = context.view
        self._cart = set(cart)

    def reasons(self, causes: Sequence[Sequence[Cause]]) -> list[list[Reason]]:
        """For each of some items, the largest causes that raise its score."""
        largest = [
            sorted((one for one in own if one.amount > 0), key=lambda one: -one.amount)[:MOST_CAUSES] for own in causes
        ]
        names = list({self._name(one.source) for own in largest for one in own if isinstance(one.source, int)})
        titles = {
            name: found.get("title") or name for name, found in zip(names, details(self._view, names), strict=True)
        }
        return [[self._reason(one, titles) for one in own] or [Reason("fills the list", 0)] for own in largest]

    def _name(self, entry: int) -> str:
        return self._view.items.names[int(self._items[entry])]

    def _reason(self, cause: Cause, titles: Mapping[str, str]) -> Reason:
        if isinstance(cause.source, str):
            return Reason(cause.source, float(cause.amount))
        item = self._name(cause.source)
        why = (
            f"{titles[item]} is in your cart"
            if item in self._cart
            else f"you {self._verbs[cause.source]} {titles[item]}"
        )
        return Reason(f"because {why}", float(cause.amount), item)
