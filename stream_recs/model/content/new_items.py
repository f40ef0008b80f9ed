"""How content enters a list: as a signal that fades as an item gathers users, and as one place for a new item."""

import numpy as np

from stream_recs.arrays import Counts, Integers, ItemNumbers, Mask, Scores

HALF_FADED_USERS = 20  # content counts half for an item with this many users
MAX_NEW_USERS = 10  # an item with more users than this is no longer new
MAX_NEW_ITEMS = 300
PROMOTED_RANK = 9  # the tenth, counting from 0
_LEAST_SCORE = 0.15  # 1 is about what a user gives an item if they like all of its neighbours
_SCORE_PER_LOG_RANK = 0.3
_LEAST_TOTAL_WEIGHT = 0.05  # keeps the faintest likeness from being scaled up to a strong one


def content_weight(users: Counts) -> Scores:
    """What a content score counts for beside behaviour: 1 for an item with no users, falling towards 0."""
    return (HALF_FADED_USERS / (HALF_FADED_USERS + users)).astype(np.float32)


def new_items(users: Counts, on_offer: Mask, arrivals: Integers) -> ItemNumbers:
    """The newest of the items on offer that have few users, newest first. `arrivals` rises with each item's arrival."""
    items = np.flatnonzero(on_offer & (users <= MAX_NEW_USERS))
    if len(items) > MAX_NEW_ITEMS:
        items = items[np.argpartition(-arrivals[items], MAX_NEW_ITEMS)[:MAX_NEW_ITEMS]]
    return items[np.argsort(-arrivals[items])]


def promotions(items: ItemNumbers, scores: Scores, total_weights: Scores, users: Counts) -> ItemNumbers:
    """Those of `new_items` whose content score earns the promoted place, best first. The first one allowed takes it.

    The r-th newest needs 0.15 + 0.3 ln r. So the newest reach everyone whom they suit, while hundreds of unsold
    items together cost a list little more than one does. A score is first divided by the item's total weight, so that
    an item with only loose likenesses reaches someone too. The arrays are in step with `items`.
    """
    suitability = scores * content_weight(users) / (np.maximum(total_weights, 0) + _LEAST_TOTAL_WEIGHT)
    needed = _LEAST_SCORE + _SCORE_PER_LOG_RANK * np.log(np.arange(1, len(items) + 1, dtype=np.float32))
    merits = suitability / needed
    earned = np.flatnonzero(merits >= 1)
    return items[earned[np.argsort(-merits[earned], kind="stable")]]
