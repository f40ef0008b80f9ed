"""From a log to its scores."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from stream_recs.api.errors import LogError
from stream_recs.api.events import Events, times
from stream_recs.api.rule import Rule
from stream_recs.api.settings import Settings
from stream_recs.arrays import Array
from stream_recs.client.recommender import Recommender
from stream_recs.evaluation import scores
from stream_recs.evaluation.questions import Task, choose_questions
from stream_recs.evaluation.scores import Estimate, ListScores, RatingScores
from stream_recs.evaluation.trial import TOP, Answered, run_trial
from stream_recs.files.logs.order import time_order
from stream_recs.files.logs.reader import Reading, read_logs, report_bad_rows
from stream_recs.files.logs.watcher import Watcher
from stream_recs.read.strategies import PREDICTORS, STRATEGIES

_FEWEST_QUESTIONS = 30
_HISTORIES = {"1": 1, "2-4": 2, "5-19": 5, "20-99": 20, "100+": 100}
_PERIODS = 10
_WHAT = {
    Task.NEW: ("New items were", "first positive events on an item by users with earlier events"),
    Task.REPEAT: ("Repeats were", "repeat purchases or plays"),
    Task.RATING: ("Predicted ratings were", "`rate` events"),
}


class Point(Struct, frozen=True):
    """The hit rate for new items of each strategy, in one part of the questions."""

    label: str
    questions: int
    hit_rate: dict[str, Estimate]


class Evaluation(Struct, frozen=True):
    """Scores by strategy. A task with too few questions has none, and a note."""

    log: str
    events: int
    users: int
    items: int
    rejected: int
    questions: dict[str, int]
    new: dict[str, ListScores]
    repeats: dict[str, ListScores]
    ratings: dict[str, RatingScores]
    over_time: list[Point]
    by_history: list[Point]
    notes: list[str]


def evaluate(
    paths: Sequence[Path], reading: Reading, ratings: Mapping[str, Any], questions: int, watcher: Watcher
) -> Evaluation:
    rule = Rule().changed(ratings)
    path = paths[0]
    logs = list(read_logs(paths, rule.event_types, reading, watcher))
    rejected = sum(report_bad_rows(log, reading, watcher) for log in logs)
    events = Events.join([log.events for log in logs]).timed(times.now(), undated=True)
    notes = []
    dated = not events.undated.all()
    if dated:
        events = events[time_order(events.time)]
    else:
        # Such files are often sorted by user, whose last users would then be all that is scored.
        events = events[np.random.default_rng(0).permutation(len(events))]
        notes.append(
            "The log has no times, so its rows were shuffled: this measures taste, but not trends or what comes next."
        )

    asked = choose_questions(events, rule, questions)
    counts = {task: sum(question.task is task for question in asked) for task in Task}
    notes += [
        f"{subject} not measured: the last fifth has {counts[task]} {needed}, and {_FEWEST_QUESTIONS} are needed."
        for task, (subject, needed) in _WHAT.items()
        if counts[task] < _FEWEST_QUESTIONS
    ]
    tasks = {task for task in _WHAT if counts[task] >= _FEWEST_QUESTIONS}
    if not tasks:
        raise LogError(f"{path}: is too small to measure, with {len(events):,} events. {' '.join(notes)}")
    asked = [one for one in asked if one.task in tasks or (one.task is Task.EARLY and Task.NEW in tasks)]

    def strategies(task: Task) -> list[str]:
        repeating = {name for name, strategy in STRATEGIES.items() if strategy.lists_seen}
        unfit = (set() if task is Task.REPEAT else repeating) | (set() if dated else {"trending"})
        return list(PREDICTORS) if task is Task.RATING else [name for name in STRATEGIES if name not in unfit]

    answers: dict[Task, list[Answered]] = {task: [] for task in Task}
    with (
        tempfile.TemporaryDirectory(prefix="stream-recs-evaluate-") as folder,
        Recommender.from_settings(Settings(data=folder, ratings=dict(ratings))) as recs,
    ):
        for done, answered in enumerate(run_trial(recs, events, asked, strategies), 1):
            answers[answered.question.task].append(answered)
            watcher.applying(path, done, len(asked))

    items = len(set(events.item))

    def list_scores(task: Task) -> dict[str, ListScores]:
        names = strategies(task) if task in tasks else []
        return {name: scores.list_scores(answers[task], name, events.item, items) for name in names}

    def period(answered: Answered) -> str:
        start = answered.question.index * _PERIODS // len(events)
        return f"{100 * start // _PERIODS}-{100 * (start + 1) // _PERIODS}%"

    def history(answered: Answered) -> str:
        return [label for label, least in _HISTORIES.items() if answered.question.history >= least][-1]

    return Evaluation(
        log=path.name.encode(errors="replace").decode(),
        events=len(events),
        users=len(set(events.user)),
        items=items,
        rejected=rejected,
        questions={task.value: len(answers[task]) for task in _WHAT},
        new=list_scores(Task.NEW),
        repeats=list_scores(Task.REPEAT),
        ratings={name: scores.rating_scores(answers[Task.RATING], name) for name in PREDICTORS if Task.RATING in tasks},
        over_time=_points(answers[Task.EARLY] + answers[Task.NEW], period, events.item),
        by_history=_points(sorted(answers[Task.NEW], key=lambda one: one.question.history), history, events.item),
        notes=notes,
    )


def _points(answers: Sequence[Answered], label_of: Callable[[Answered], str], truth: Array) -> list[Point]:
    parts: dict[str, list[Answered]] = {}
    for answered in answers:
        parts.setdefault(label_of(answered), []).append(answered)
    return [
        Point(
            label,
            len(part),
            {name: scores.mean_of(part, scores.ranks(part, name, truth) < TOP) for name in part[0].lists},
        )
        for label, part in parts.items()
        if len(part) >= _FEWEST_QUESTIONS
    ]
