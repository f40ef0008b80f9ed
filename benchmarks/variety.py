"""What `variety` does to `auto`'s lists: how many near-alikes they hold, and how well they foresee."""

import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from statistics import mean

from benchmarks import report
from benchmarks.common import dataset
from stream_recs import Recommender
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.items import Entry
from stream_recs.api.rule import Rule
from stream_recs.evaluation.evaluate import in_order
from stream_recs.evaluation.questions import Task, Trial, hiding_likes, in_time_order
from stream_recs.evaluation.scores import list_scores
from stream_recs.evaluation.trial import Answered, run_trial
from stream_recs.files.catalogue.reader import read_catalogue
from stream_recs.files.logs.reader import Reading, read_logs
from stream_recs.files.logs.watcher import Watcher
from stream_recs.write.catalogue import put_entries

LOGS = ("online-retail", "movielens-100k")
VARIETIES = {"0": 0, "The default": None, "0.3": 0.3, "0.6": 0.6, "1": 1}
MEASURES = {Task.NEW: "hit_rate", Task.NEXT_VISIT: "ndcg", Task.TASTE: "ndcg"}
QUESTIONS = 2000


def answers(trial: Trial, catalogue: list[Entry]) -> Iterator[Answered]:
    """Each with a list for every variety, from the same store."""
    trial = trial._replace(questions=[one for one in trial.questions if one.task in MEASURES])
    with tempfile.TemporaryDirectory() as folder, Recommender.open(data=folder) as recs:
        put_entries(recs.namespace(), catalogue)
        for answered in run_trial(recs, trial, {task: [] for task in MEASURES}):
            for label, variety in VARIETIES.items():
                listed = recs.recommend(answered.question.user, variety=variety)
                answered.lists[label] = [entry.item for entry in listed]
            yield answered


def near_alikes(titles: list[str]) -> int:
    """How many of the titles share two words of four letters or more with an earlier one."""
    words = [set(re.findall("[a-z]{4,}", title.lower())) for title in titles]
    return sum(any(len(own & earlier) >= 2 for earlier in words[:index]) for index, own in enumerate(words))


def measured(log: str) -> list[list[str]]:
    catalogue = read_catalogue([dataset(f"catalogues/{log}.csv")], CatalogueOptions(), Watcher()).entries
    titles = {item: fields.get("title") or "" for item, fields in catalogue}
    logs = read_logs([dataset(f"logs/{log}.csv.gz")], Rule().event_types, Reading(), Watcher())
    events = in_order([one.events for one in logs])
    trials = (in_time_order(events, Rule(), QUESTIONS), hiding_likes(events, Rule(), QUESTIONS))
    found = [answered for trial in trials for answered in answers(trial, catalogue)]
    rows = []
    for label in VARIETIES:
        alike = mean(near_alikes([titles.get(item, "") for item in one.lists[label]]) for one in found)
        row = [log, label, f"{alike:.2f}"]
        for task, measure in MEASURES.items():
            scores = list_scores([one for one in found if one.question.task is task], label, 1)
            row.append(f"{getattr(scores, measure).value:.4f}")
        rows.append(row)
    return rows


def main() -> None:
    with ProcessPoolExecutor(2) as pool:
        rows = [row for own in pool.map(measured, LOGS) for row in own]
    header = ("Log", "`variety`", "Near-alikes in ten", "The next item", "The next visit", "Hidden taste")
    report.publish("variety", report.table(header, rows))


if __name__ == "__main__":
    main()
