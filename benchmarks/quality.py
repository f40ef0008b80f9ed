"""`stream-recs evaluate` on public logs with default settings, beside the best peer on the same questions."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import peers, report
from benchmarks.common import dataset
from stream_recs.api.events import Events
from stream_recs.api.rule import Rule
from stream_recs.evaluation.evaluate import in_order
from stream_recs.evaluation.questions import Task, hiding_items, hiding_likes, in_time_order
from stream_recs.evaluation.scores import list_scores
from stream_recs.evaluation.trial import Answered
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher
from tests.support.processes import run

QUESTIONS = 500
LOGS = {
    "logs/movielens-100k": (Task.NEW, Task.NEW_ITEMS),
    "logs/online-retail": (Task.NEW, Task.NEXT_VISIT, Task.NEW_ITEMS),
    "logs/deskdrop": (Task.NEW, Task.NEXT_VISIT),
    "logs/retailrocket": (Task.NEW, Task.NEXT_VISIT),
    "logs/kuairand": (Task.NEW, Task.NEXT_VISIT),
    "undated/lastfm": (Task.TASTE,),
    "undated/steam": (Task.TASTE,),
}
TITLES = {
    Task.NEW: "The next item, hit rate",
    Task.NEXT_VISIT: "The next visit, NDCG",
    Task.TASTE: "Hidden taste, NDCG",
    Task.NEW_ITEMS: "New items, NDCG",
}


def evaluated(path: Path, catalogue: Path | None) -> dict[str, Any]:
    items = ["--items", catalogue] if catalogue else []
    return json.loads(run("evaluate", path, "--json", "--questions", QUESTIONS, *items, timeout=1800).stdout)


def peers_answers(events: Events, tasks: tuple[Task, ...], catalogue: Path | None) -> Iterator[Answered]:
    if Task.NEW in tasks:
        trial = in_time_order(events, Rule(), QUESTIONS)
        yield from peers.in_time(trial._replace(questions=[one for one in trial.questions if one.task in tasks]))
    if Task.TASTE in tasks:
        yield from peers.of_taste(hiding_likes(events, Rule(), QUESTIONS))
    if catalogue:
        with catalogue.open(encoding="utf-8") as file:
            texts = {row["item"]: f"{row['title']} {row['categories']}" for row in csv.DictReader(file)}
        yield from peers.of_content(hiding_items(events, Rule(), QUESTIONS), texts)


def compared(task: Task, ours: dict[str, Any], answers: list[Answered]) -> list[str]:
    measure = "hit_rate" if task is Task.NEW else "ndcg"
    theirs = {name: getattr(list_scores(answers, name, 1), measure).value for name in answers[0].lists}
    best = max(theirs, key=theirs.__getitem__)
    auto = ours["auto"][measure]
    return [
        estimate(auto),
        f"{ours['popular'][measure]['value']:.3f}",
        f"{theirs[best]:.3f}",
        f"{auto['value'] / theirs[best]:.2f}",
        best,
    ]


def estimate(found: dict[str, float]) -> str:
    return "{value:.3f} ± {error:.3f}".format(**found)


def measured(log: str) -> tuple[dict[str, Any], dict[Task, list[str]]]:
    """What `evaluate` reports on the log, and a row of the comparison for each of its tasks."""
    path = dataset(f"{log}.csv.gz")
    name = Path(log).name
    tasks = LOGS[log]
    catalogue = dataset(f"catalogues/{name}.csv") if Task.NEW_ITEMS in tasks else None
    ours = evaluated(path, catalogue)
    events = in_order([one.events for one in read_logs([path], Rule().event_types, Reading(), Watcher())])
    answers = list(peers_answers(events, tasks, catalogue))
    rows = {}
    for task in tasks:
        own = [one for one in answers if one.question.task is task]
        rows[task] = [name, *compared(task, ours[task.value], own)]
        print(task.value, rows[task], flush=True)
    return ours, rows


def main() -> None:
    rows = defaultdict(list)
    results = {}
    with ProcessPoolExecutor(2) as pool:
        for log, (ours, own_rows) in zip(LOGS, pool.map(measured, LOGS), strict=True):
            results[Path(log).name] = ours
            for task, row in own_rows.items():
                rows[task].append(row)

    header = ("`auto`", "`popular`", "Best peer", "Ratio", "That peer")
    tables = [report.table((title, *header), rows[task]) for task, title in TITLES.items()]
    for title, log, task, measure in (
        ("Repeats, hit rate", "online-retail", "repeats", "hit_rate"),
        ("Ratings in time order, MAE", "movielens-100k", "ratings", "mae"),
    ):
        found = results[log][task]
        header = (title, *(f"`{name}`" for name in found))
        tables.append(report.table(header, [[log, *(estimate(one[measure]) for one in found.values())]]))
    report.publish("quality", "\n\n".join(tables))


if __name__ == "__main__":
    main()
