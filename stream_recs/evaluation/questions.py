"""What is asked of a log, and the right answers. They are the same on every run."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from stream_recs.api.events import Events
from stream_recs.api.rule import Rule
from stream_recs.api.times import HOUR
from stream_recs.arrays import Counts, Indexes, Integers, Mask
from stream_recs.arrays.grouping import indexes_in_runs, numbered, run_heads
from stream_recs.model.facts import OCCASION

TESTED_SHARE = 0.2  # the last fifth of the log is scored
_ABSENCE = 6 * HOUR  # after which an event starts a visit
_HIDDEN_ONE_IN = 5
_NEW_ONE_IN = 10


class Task(StrEnum):
    NEW = "new"  # the next item: a positive event that is the user's first on the item, after some on others
    NEXT_VISIT = "next_visit"  # the items new to a returning user that they like before they are next away
    TASTE = "taste"  # a fifth of the items that a user likes, hidden from a log with no times
    NEW_ITEMS = "new_items"  # those that a user likes among a tenth of the items, which have lost all their events
    REPEAT = "repeat"  # a purchase or play of what the user bought or played on an earlier occasion
    RATING = "rating"  # an explicit rating that is the user's first event on the item
    EARLY = "early"  # like NEW, from before the scored part: only for the plot of quality over time


@dataclass(frozen=True, slots=True)
class Question:
    task: Task
    user: str
    right: frozenset[str]
    index: int  # it is asked when the store holds this many of the trial's events
    history: int = 0  # how many events the user had before it


class Trial(NamedTuple):
    """Events for an empty store, and the questions to ask among them, in order."""

    events: Events
    questions: list[Question]
    candidates: list[str] | None = None


def in_time_order(events: Events, rule: Rule, count: int) -> Trial:
    """Up to `count` questions about the next item and the next visit, and fewer for the other tasks."""
    _, user = numbered(events.user)
    _, item = numbered(events.item)
    pair = (user << 32) | item
    history = _earlier(user)
    is_first = _earlier(pair) == 0
    is_discovery = is_first & (history > 0) & are_positive(events, rule)
    is_tested = np.arange(len(events)) >= (1 - TESTED_SHARE) * len(events)
    visits = {} if events.undated.all() else _visits(events, user, is_discovery)
    starts_visit = np.isin(np.arange(len(events)), list(visits)) & (history > 0)
    pools = {
        Task.NEW: (is_discovery & is_tested, count),
        Task.NEXT_VISIT: (starts_visit & is_tested, count),
        Task.REPEAT: (_are_repeats(events, pair) & is_tested, count // 2),
        Task.RATING: (is_first & (events.type == "rate") & is_tested, count // 2),
        Task.EARLY: (is_discovery & ~is_tested, count // 2),
    }
    shuffled = np.random.default_rng(0).permutation(len(events))  # one order for all tasks, so that they share commits
    questions = []
    for task, (pool, size) in pools.items():
        for index in shuffled[pool[shuffled]][:size].tolist():
            right = visits[index] if task is Task.NEXT_VISIT else [events.item[index]]
            questions.append(Question(task, events.user[index], frozenset(right), index, int(history[index])))
    return Trial(events, sorted(questions, key=lambda question: question.index))


def hiding_likes(events: Events, rule: Rule, count: int) -> Trial:
    chance = np.random.default_rng(0)
    likes = _likes(events[are_positive(events, rule)])
    users = [user for user, items in likes.items() if len(items) >= _HIDDEN_ONE_IN]
    hidden = {
        user: frozenset(_sample(likes[user], len(likes[user]) // _HIDDEN_ONE_IN, chance))
        for user in _sample(users, count, chance)
    }
    is_known = [item not in hidden.get(user, ()) for user, item in zip(events.user, events.item, strict=True)]
    known = events[np.array(is_known, bool)]
    return Trial(known.without_times(), [Question(Task.TASTE, *one, len(known)) for one in hidden.items()])


def hiding_items(events: Events, rule: Rule, count: int) -> Trial:
    chance = np.random.default_rng(0)
    items, item = numbered(events.item)
    new = _sample(items, len(items) // _NEW_ONE_IN, chance)
    is_new = np.isin(items, new)[item]
    is_positive = are_positive(events, rule)
    known_users = set(events.user[is_positive & ~is_new])
    likes = _likes(events[is_positive & is_new])
    users = _sample([user for user in likes if user in known_users], count, chance)
    known = events[~is_new]
    return Trial(known, [Question(Task.NEW_ITEMS, user, frozenset(likes[user]), len(known)) for user in users], new)


def are_positive(events: Events, rule: Rule) -> Mask:
    negative = ["skip", "dislike", "refund", "clear", *(name for name, weight in rule.types.items() if weight <= 0)]
    return ~np.isin(events.type, negative) & ~(events.value < 3)


def _are_repeats(events: Events, pair: Integers) -> Mask:
    used = np.flatnonzero(np.isin(events.type, ["purchase", "play"]))
    occasion = np.arange(len(used)) if events.undated.all() else events.time[used] // OCCASION
    order = np.argsort(pair[used], kind="stable")
    are_repeats = np.zeros(len(events), bool)
    are_repeats[used[order]] = ~run_heads(pair[used][order]) & run_heads(occasion[order])
    return are_repeats


def _visits(events: Events, user: Indexes, is_discovery: Mask) -> dict[int, list[str]]:
    """The items that were discovered in each visit, by the index of its first event."""
    order = np.argsort(user, kind="stable")
    starts = run_heads(user[order]) | (np.diff(events.time[order], prepend=0) >= _ABSENCE)
    first = np.empty(len(events), np.intp)
    first[order] = order[starts][starts.cumsum() - 1]
    visits = defaultdict(list)
    for index, item in zip(first[is_discovery].tolist(), events.item[is_discovery], strict=True):
        visits[index].append(item)
    return visits


def _likes(positive: Events) -> dict[str, list[str]]:
    likes = defaultdict(list)
    for user, item in dict.fromkeys(zip(positive.user, positive.item, strict=True)):
        likes[user].append(item)
    return likes


def _sample(names: list[str], count: int, chance: np.random.Generator) -> list[str]:
    return [names[index] for index in chance.permutation(len(names))[:count].tolist()]


def _earlier(keys: Integers) -> Counts:
    """For each index, how many before it have the same key."""
    order = np.argsort(keys, kind="stable")
    counts = np.zeros(len(keys), np.int64)
    counts[order] = indexes_in_runs(run_heads(keys[order]))
    return counts
