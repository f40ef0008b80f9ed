"""What events add to their users' trails."""

import numpy as np

from stream_recs.api.events import IMPRESSION, Events
from stream_recs.api.events.money import currency_number
from stream_recs.api.list_ids import Arm, ListId, read_list_id
from stream_recs.api.rule import Rule
from stream_recs.arrays import Integers, ItemNumbers, Mask, Owners, Records
from stream_recs.arrays.grouping import numbered
from stream_recs.model.facts import OCCASION, UNIT, are_abandoned, millionths
from stream_recs.model.trails import (
    ACTION,
    DAY_SHOWN,
    FULL_ATTENTION,
    KEPT_FOR,
    NO_LIST,
    NO_TRAILS,
    SHOWING,
    Act,
    Trails,
    records,
)

_POSITIVE_TYPES = ("click", "play", "purchase", "save", "share", "like", "rate")
_TRAILED_TYPES = frozenset([IMPRESSION, "purchase", "refund"])  # which leave a trail even with no list
_ATTENTION_DECAY = 0.6  # the kth place is looked at 1 / k to this power as often as the first
_USUAL_INDEX = 3  # assumed for an impression that names no list


def followed(known: Trails, events: Events, owner: Owners, item: ItemNumbers, rule: Rule) -> Trails:
    """The trails once `events`, by `owner` on `item`, are added to the `known` ones."""
    texts, codes = numbered(events.list)
    if not any(texts) and _TRAILED_TYPES.isdisjoint(numbered(events.type)[0]):
        return known
    lists = [read_list_id(text) if text else None for text in texts]
    arm = np.array([one.arm if one else NO_LIST for one in lists], np.int64).take(codes)
    serial = np.array([one.serial if one else 0 for one in lists], np.int64).take(codes)

    shown = np.flatnonzero(rule.are_impressions(events.type))
    attention = _attention([lists[code] for code in codes[shown].tolist()], events.item[shown].tolist())
    time = events.time[shown]
    shown_arm = np.where(arm[shown] == NO_LIST, Arm.of(None), arm[shown])
    new = Trails(
        records(SHOWING, owner[shown], item[shown], time // OCCASION, attention),
        records(DAY_SHOWN, owner[shown], shown_arm, time, np.ceil(events.quantity[shown].clip(max=1e9))),
        _actions(events, owner, item, arm, serial, rule) if len(shown) < len(events) else NO_TRAILS.actions,
    )
    return _without_stale_purchases(known.plus(new)) if len(new) else known


def _attention(lists: list[ListId | None], items: list[str]) -> Integers:
    indexes = np.array([one.index_of(item) if one else _USUAL_INDEX for one, item in zip(lists, items, strict=True)])
    attention: Integers = np.rint(FULL_ATTENTION * (indexes + 1.0) ** -_ATTENTION_DECAY).clip(1).astype(np.uint8)
    return attention


def _actions(events: Events, owner: Owners, item: ItemNumbers, arm: Integers, serial: Integers, rule: Rule) -> Records:
    types, codes = numbered(events.type)
    acts = {"purchase": Act.PURCHASE, "refund": Act.REFUND}
    act = np.array([acts.get(name, Act.CLICK) for name in types], np.uint8).take(codes)
    is_listed = arm != NO_LIST
    if is_listed.any():
        is_listed &= _are_positive(events, rule)
    chosen = np.flatnonzero(is_listed | ((act != Act.CLICK.value) & ~events.undated))
    if not len(chosen):
        return NO_TRAILS.actions
    currencies, codes = numbered(events.currency[chosen])
    return records(
        ACTION,
        owner[chosen],
        item[chosen],
        events.time[chosen],
        act[chosen],
        np.where(is_listed, arm, NO_LIST)[chosen],
        (serial * is_listed)[chosen],
        millionths(events.quantity[chosen]).clip(1),
        np.rint(np.fmax(events.price[chosen], 0) * UNIT),
        np.array(list(map(currency_number, currencies))).take(codes),
    )


def _are_positive(events: Events, rule: Rule) -> Mask:
    types, codes = numbered(events.type)
    is_positive = np.array([name in _POSITIVE_TYPES or rule.types.get(name, 0) > 0 for name in types], bool).take(codes)
    marks: Mask = is_positive & ~(events.value < 3) & ~((events.type == "play") & are_abandoned(events))
    return marks


def _without_stale_purchases(trails: Trails) -> Trails:
    """Those of users who have met no list count for nothing, and go once no late click could claim them."""
    actions = trails.actions
    if not len(actions) or np.ptp(actions["time"]) <= KEPT_FOR:
        return trails
    owner = actions["owner"]
    users = max(int(part["owner"].max(initial=0)) for part in trails.parts) + 1
    latest = np.zeros(users, np.int64)
    np.maximum.at(latest, owner, actions["time"])
    is_kept = (trails.earliest(users) > 0).take(owner) | (actions["time"] >= latest.take(owner) - KEPT_FOR)
    return Trails(trails.showings, trails.days, actions.compress(is_kept))
