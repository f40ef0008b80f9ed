"""Which events of a log are turned into questions."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from stream_recs.api.events import Events
from stream_recs.api.rule import Rule
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import indexes_in_runs, numbered, run_heads
from stream_recs.model.facts import OCCASION

TESTED_SHARE = 0.2  # the last fifth of the log is scored


class Task(StrEnum):
    NEW = "new"  # a positive event that is the user's first on the item, after some on others
    REPEAT = "repeat"  # a purchase or play of what the user bought or played on an earlier occasion
    RATING = "rating"  # an explicit rating that is the user's first event on the item
    EARLY = "early"  # like NEW, from before the scored part: only for the plot of quality over time


@dataclass(frozen=True, slots=True)
class Question:
    index: int  # of its event in the log
    task: Task
    user: int
    history: int  # how many events the user had before it


def choose_questions(events: Events, rule: Rule, count: int) -> list[Question]:
    """Up to `count` for new items and fewer for the other tasks, in the log's order. The same on every run."""
    (_, user) = numbered(events.user)
    (_, item) = numbered(events.item)
    pair = (user << 32) | item
    history = _earlier(user)
    first = _earlier(pair) == 0
    negative = ["skip", "dislike", "refund", "clear", *(name for name, weight in rule.types.items() if weight <= 0)]
    new = first & (history > 0) & ~np.isin(events.type, negative) & ~(events.value < 3)

    used = np.flatnonzero(np.isin(events.type, ["purchase", "play"]))
    occasion = np.arange(len(used)) if events.undated.all() else events.time[used] // OCCASION
    order = np.argsort(pair[used], kind="stable")
    repeat = np.zeros(len(events), bool)
    repeat[used[order]] = ~run_heads(pair[used][order]) & run_heads(occasion[order])

    tested = np.arange(len(events)) >= (1 - TESTED_SHARE) * len(events)
    pools = {
        Task.NEW: (new & tested, count),
        Task.REPEAT: (repeat & tested, count // 2),
        Task.RATING: (first & (events.type == "rate") & tested, count),
        Task.EARLY: (new & ~tested, count // 2),
    }
    chance = np.random.default_rng(0)
    questions = [
        Question(index, task, int(user[index]), int(history[index]))
        for task, (pool, size) in pools.items()
        for index in chance.permutation(np.flatnonzero(pool))[:size].tolist()
    ]
    return sorted(questions, key=lambda question: question.index)


def _earlier(keys: Array) -> Array:
    """For each place, how many before it have the same key."""
    order = np.argsort(keys, kind="stable")
    counts = np.zeros(len(keys), np.int64)
    counts[order] = indexes_in_runs(run_heads(keys[order]))
    return counts
