"""Decides what becomes of each event of a batch, from its user's profile."""

from dataclasses import dataclass

import numpy as np

from stream_recs.api import times
from stream_recs.api.events import Events
from stream_recs.api.events.precision import Precision
from stream_recs.api.outcomes import Outcome
from stream_recs.api.rule import Rule
from stream_recs.arrays import Counts, Integers, Mask, Owners
from stream_recs.arrays.grouping import among
from stream_recs.model.event_ids import REMEMBERED_FOR, EventIds
from stream_recs.model.ledger import Ledger, entries_of
from stream_recs.model.profiles import Profiles
from stream_recs.model.repeats import Verdict, find_repeats

MAX_PROFILE_RECORDS = 250_000
MAX_RATERS = 2_000_000  # a little past this, an item's sums would overflow their 32 bits
PROFILE_FULL = f"user: the profile has reached its limit of {MAX_PROFILE_RECORDS:,} facts and recent event ids"
TRAIL_FULL = f"user: has reached the limit of {MAX_PROFILE_RECORDS:,} recent impressions and event ids"
ITEM_FULL = f"item: has reached its limit of {MAX_RATERS:,} users; `stream-recs expire` makes room"
_CANNOT_TELL = {
    Verdict.UNDATED: "time: the store holds this event of this user and item, and only times can tell them apart",
    Verdict.OTHER_PRECISION: "time: the store holds this event of this user and item, at a time of another precision",
    Verdict.FORMAT_1: "time: the store may hold this event from version 0.1, which kept no times of single events",
}
READ_OTHERWISE = "the file's first row was applied before as another event, so it is being read with another mapping"
RESPELLED = "the store may hold this event from version 0.1, which read this file's users or items as other ids"
AMBIGUITIES = frozenset([*_CANNOT_TELL.values(), READ_OTHERWISE, RESPELLED])  # for these, a whole file is refused


@dataclass(frozen=True, slots=True)
class Screened:
    outcome: Integers  # each event's `Outcome`
    causes: dict[int, str]  # of the rejected, by index in the batch
    event_ids: EventIds  # what the profiles remember once the accepted events are in
    ledger: Ledger


def screen(old: Profiles, events: Events, owner: Owners, rule: Rule, full_items: Mask) -> Screened:
    """Finds the events that were erased, are over a limit, or are repeats. The others are accepted.

    `full_items` marks the events that would add a user to an item that can take no more.
    """
    now = times.now()
    outcome = np.where(_are_erased(old, events, owner, rule, now), Outcome.IGNORED.value, Outcome.ACCEPTED.value)
    causes: dict[int, str] = {}

    known_ids = old.event_ids.recent(now)
    is_shown = rule.are_impressions(events.type)
    if is_shown.any():
        forgotten_until = np.array([person.forgotten_until for person in old.people], np.int64)[owner]
        outcome[is_shown & (events.ordinal > 0) & (forgotten_until > 0) & (events.time <= forgotten_until)] = (
            Outcome.DUPLICATE
        )
    limits = [(~is_shown & full_items, ITEM_FULL)]
    if len(old.facts) + len(old.trails) + len(known_ids.owner) >= MAX_PROFILE_RECORDS:
        limits.insert(0, (~is_shown & (_records(old, known_ids)[owner] >= MAX_PROFILE_RECORDS), PROFILE_FULL))
        limits.append((is_shown & (_impression_records(old, known_ids)[owner] >= MAX_PROFILE_RECORDS), TRAIL_FULL))
    for is_full, cause in limits:
        indexes = np.flatnonzero(is_full & (outcome == Outcome.ACCEPTED.value))
        outcome[indexes] = Outcome.REJECTED
        causes |= dict.fromkeys(indexes.tolist(), cause)

    with_ids = np.flatnonzero((outcome == Outcome.ACCEPTED.value) & events.id.astype(bool))
    event_ids = known_ids
    if len(with_ids):
        event_ids, repeats = known_ids.admit(events[with_ids], owner[with_ids], now)
        outcome[with_ids[repeats]] = Outcome.DUPLICATE

    remaining = np.flatnonzero(outcome == Outcome.ACCEPTED.value)
    verdicts, ledger = find_repeats(old.ledger, events.only(remaining), owner[remaining], rule, now)
    outcome[remaining[verdicts == Verdict.REPEAT.value]] = Outcome.DUPLICATE
    is_ambiguous = verdicts > Verdict.REPEAT.value
    if is_ambiguous.any():
        outcome[remaining[is_ambiguous]] = Outcome.REJECTED
        for index, verdict in zip(remaining[is_ambiguous].tolist(), verdicts[is_ambiguous].tolist(), strict=True):
            causes[index] = _CANNOT_TELL[verdict]
        with_ids = with_ids[outcome[with_ids] != Outcome.REJECTED]
        event_ids, _ = known_ids.admit(events[with_ids], owner[with_ids], now)
    return Screened(outcome, causes, event_ids, ledger)


def _records(old: Profiles, known_ids: EventIds) -> Counts:
    """By user, how much the profile holds of all but impressions."""
    users = len(old.keys)
    ids = np.bincount(known_ids.owner, minlength=users) - old.trails.impressions(users)
    owners = np.append(old.facts.owner, old.trails.actions["owner"])
    records: Counts = np.bincount(owners, minlength=users) + ids.clip(0)
    return records


def _impression_records(old: Profiles, known_ids: EventIds) -> Counts:
    owners = [old.trails.showings["owner"], old.trails.days["owner"], known_ids.owner]
    return np.bincount(np.concatenate(owners), minlength=len(old.keys))


def _are_erased(old: Profiles, events: Events, owner: Owners, rule: Rule, now: int) -> Mask:
    """Marks the events that are from before their user was erased."""
    erased_at = np.array([person.erased for person in old.people], np.int64)[owner]
    are_erased: Mask = (erased_at > 0) & (events.undated | (events.time <= erased_at))
    for index, person in enumerate(old.people):
        if person.erased_times or person.erased_ids:
            own = np.flatnonzero(owner == index)
            entries = entries_of(events[own], owner[own], rule)
            are_erased[own] |= among(entries.time, np.array(person.erased_times))
            if now < person.erased + REMEMBERED_FOR:
                is_retry = among(entries.mark, np.array(person.erased_ids))
                are_erased[own] |= is_retry & (entries.precision == Precision.ARRIVAL)
    return are_erased
