"""From a log to its scores."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from stream_recs.api import times
from stream_recs.api.errors import LogError
from stream_recs.api.events import Events
from stream_recs.api.items import Entry
from stream_recs.api.rule import Rule
from stream_recs.api.settings import Settings
from stream_recs.api.tabular import Tabular
from stream_recs.client.recommender import Recommender
from stream_recs.evaluation import scores
from stream_recs.evaluation.questions import Task, Trial, hiding_items, hiding_likes, in_time_order
from stream_recs.evaluation.scores import Estimate, ListScores, RatingScores
from stream_recs.evaluation.trial import Answered, run_trial
from stream_recs.files.formats.files import Source
from stream_recs.files.logs.order import time_order
from stream_recs.files.logs.reader import Reading, read_logs, report_bad_rows
from stream_recs.files.logs.watcher import Watcher
from stream_recs.read.strategies import PREDICTORS, STRATEGIES
from stream_recs.write.catalogue import put_entries

_FEWEST_QUESTIONS = 30
_FEWEST_IN_A_POINT = 15
_HISTORIES = {"1": 1, "2-4": 2, "5-19": 5, "20-99": 20, "100+": 100}
_PERIODS = 10
_NEEDS = {
    Task.NEW: ("The next item was", "first positive events on an item by users with earlier events in its last fifth"),
    Task.NEXT_VISIT: ("The next visit was", "returns after six hours that led to a new item in its last fifth"),
    Task.TASTE: ("Hidden taste was", "users who like five items or more"),
    Task.NEW_ITEMS: ("New items were", "users who like any of the items that were made new"),
    Task.REPEAT: ("Repeats were", "repeat purchases or plays in its last fifth"),
    Task.RATING: ("Predicted ratings were", "`rate` events in its last fifth"),
}


@dataclass(frozen=True, slots=True)
class Plan:
    questions: int  # for each of the four main measures
    ratings: Mapping[str, Any] = field(default_factory=dict)  # changes to the rule
    catalogue: Sequence[Entry] = ()
    all_strategies: bool = False


class Point(Struct, frozen=True):
    """Each strategy's hit rate for the next item, in one part of the questions."""

    label: str
    questions: int
    hit_rate: dict[str, Estimate]


class Evaluation(Tabular, Struct, frozen=True):
    """Scores by strategy. A task with too few questions has none, and a note."""

    log: str
    events: int
    users: int
    items: int
    rejected: int
    questions: dict[str, int]
    new: dict[str, ListScores]  # the next item
    next_visit: dict[str, ListScores]
    taste: dict[str, ListScores]
    new_items: dict[str, ListScores]
    repeats: dict[str, ListScores]
    ratings: dict[str, RatingScores]
    over_time: list[Point]
    by_history: list[Point]
    notes: list[str]

    def to_rows(self) -> list[dict[str, Any]]:
        """One for each task, strategy and measure."""
        tasks = ("new", "next_visit", "taste", "new_items", "repeats", "ratings")
        return [
            {"task": task, "strategy": strategy, "measure": measure, **asdict(estimate)}
            for task in tasks
            for strategy, scores in getattr(self, task).items()
            for measure, estimate in asdict(scores).items()
        ]


def evaluate(sources: Sequence[Source], reading: Reading, plan: Plan, watcher: Watcher) -> Evaluation:
    rule = Rule().changed(plan.ratings)
    logs = list(read_logs(sources, rule.event_types, reading, watcher))
    rejected = sum(report_bad_rows(log, reading, watcher) for log in logs)
    events = in_order([log.events for log in logs])
    events = events[~rule.are_impressions(events.type)]  # they tell of another recommender's lists

    trials = [in_time_order(events, rule, plan.questions), hiding_likes(events, rule, plan.questions)]
    if plan.catalogue:
        trials.append(hiding_items(events, rule, plan.questions))
    counts = {task: sum(one.task is task for trial in trials for one in trial.questions) for task in Task}
    tasks = {task for task in _NEEDS if counts[task] >= _FEWEST_QUESTIONS}
    notes = list(_notes(events, plan, counts))
    if not tasks:
        raise LogError(f"{logs[0].path}: is too small to measure, with {len(events):,} events. {' '.join(notes)}")
    if Task.NEW in tasks:
        tasks.add(Task.EARLY)
    trials = [trial._replace(questions=[one for one in trial.questions if one.task in tasks]) for trial in trials]

    strategies = {task: _strategies(task, events, plan) if task in tasks else [] for task in Task}
    answers: dict[Task, list[Answered]] = {task: [] for task in Task}
    for done, answered in enumerate(_run(trials, strategies, plan), 1):
        answers[answered.question.task].append(answered)
        watcher.applying(logs[0].path, done, sum(counts[task] for task in tasks))

    items = len(set(events.item))
    lists = {
        task: {name: scores.list_scores(answers[task], name, items) for name in strategies[task]}
        for task in _NEEDS
        if task is not Task.RATING
    }
    by_history = sorted(answers[Task.NEW], key=lambda one: one.question.history)
    return Evaluation(
        log=logs[0].path.name.encode(errors="replace").decode(),
        events=len(events),
        users=len(set(events.user)),
        items=items,
        rejected=rejected,
        questions={task.value: len(answers[task]) for task in _NEEDS},
        new=lists[Task.NEW],
        next_visit=lists[Task.NEXT_VISIT],
        taste=lists[Task.TASTE],
        new_items=lists[Task.NEW_ITEMS],
        repeats=lists[Task.REPEAT],
        ratings={name: scores.rating_scores(answers[Task.RATING], name) for name in strategies[Task.RATING]},
        over_time=_points(answers[Task.EARLY] + answers[Task.NEW], lambda one: _period(one, len(events))),
        by_history=_points(by_history, _history),
        notes=notes,
    )


def in_order(logs: Sequence[Events]) -> Events:
    """All events by time. With no times they are shuffled, or a file sorted by user would score only its last users."""
    events = Events.join(logs).timed(times.now(), undated=True)
    if events.undated.all():
        return events[np.random.default_rng(0).permutation(len(events))]
    return events[time_order(events.time)]


def _notes(events: Events, plan: Plan, counts: Mapping[Task, int]) -> Iterator[str]:
    if events.undated.all():
        yield "The log has no times, so its rows were shuffled: this measures taste, but not trends or what comes next."
    for task, (subject, needed) in _NEEDS.items():
        if task is Task.NEW_ITEMS and not plan.catalogue:
            yield f"{subject} not measured: that takes a catalogue, with --items FILE."
        elif counts[task] < _FEWEST_QUESTIONS and not (task is Task.NEXT_VISIT and events.undated.all()):
            yield f"{subject} not measured: the log has {counts[task]} {needed}, and {_FEWEST_QUESTIONS} are needed."


def _strategies(task: Task, events: Events, plan: Plan) -> list[str]:
    if task is Task.RATING:
        return list(PREDICTORS)
    unfit = set()
    for name, strategy in STRATEGIES.items():
        is_predictor = name in PREDICTORS  # which is slow to rank by, and ranks badly
        if (strategy.lists_seen and task is not Task.REPEAT) or (is_predictor and not plan.all_strategies):
            unfit.add(name)
    if events.undated.all() or task in (Task.TASTE, Task.NEW_ITEMS):
        unfit.add("trending")
    return [name for name in STRATEGIES if name not in unfit]


def _run(trials: Sequence[Trial], strategies: Mapping[Task, Sequence[str]], plan: Plan) -> Iterator[Answered]:
    """Each trial has a namespace of its own in one throwaway store."""
    with (
        tempfile.TemporaryDirectory(prefix="stream-recs-evaluate-") as folder,
        Recommender.from_settings(Settings(data=folder)) as store,
    ):
        store.namespace().connection.command("CONFIG", "SET", "appendonly", "no")
        for number, trial in enumerate(trials):
            settings = Settings(data=folder, namespace=f"trial-{number}", ratings=dict(plan.ratings))
            with Recommender.from_settings(settings) as recs:
                put_entries(recs.namespace(), plan.catalogue)
                yield from run_trial(recs, trial, strategies)


def _period(answered: Answered, events: int) -> str:
    start = answered.question.index * _PERIODS // events
    return f"{100 * start // _PERIODS}-{100 * (start + 1) // _PERIODS}%"


def _history(answered: Answered) -> str:
    return [label for label, least in _HISTORIES.items() if answered.question.history >= least][-1]


def _points(answers: Sequence[Answered], label_of: Callable[[Answered], str]) -> list[Point]:
    parts: dict[str, list[Answered]] = {}
    for answered in answers:
        parts.setdefault(label_of(answered), []).append(answered)
    return [
        Point(label, len(part), {name: scores.hit_rate(part, name) for name in part[0].lists})
        for label, part in parts.items()
        if len(part) >= _FEWEST_IN_A_POINT
    ]
