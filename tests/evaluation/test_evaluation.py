import json
import random
from itertools import count
from types import SimpleNamespace

import pytest

from stream_recs.api.errors import LogError
from stream_recs.api.events import TYPES, check_records
from stream_recs.api.rule import Rule
from stream_recs.evaluation import report
from stream_recs.evaluation.evaluate import Evaluation, Plan, evaluate
from stream_recs.evaluation.questions import Task, in_time_order
from stream_recs.evaluation.scores import Estimate, ListScores, RatingScores
from stream_recs.evaluation.trial import run_trial
from stream_recs.files.logs.reader import Reading
from stream_recs.files.logs.watcher import Watcher
from tests.read.test_auto import shop_events
from tests.read.test_occasions import orders
from tests.support.logs import START, rate, simulated, write_csv
from tests.support.processes import run


def test_questions_are_the_ones_described():
    log, seen, used, expected = simulated(600, users=12, items=40), {}, {}, []
    for place, event in enumerate(log):
        own, pair = seen.setdefault(event["user"], set()), (event["user"], event["item"])
        first, occasion = event["item"] not in own, event["time"] // 1800
        if first and own and event["type"] not in ("skip", "clear") and event.get("value", 3) >= 3:
            expected.append((place, Task.NEW if place >= 480 else Task.EARLY))
        if place >= 480 and first and event["type"] == "rate":
            expected.append((place, Task.RATING))
        if event["type"] in ("play", "purchase"):
            expected += [(place, Task.REPEAT)] * (place >= 480 and used.get(pair, occasion) != occasion)
            used[pair] = occasion
        own.add(event["item"])
    asked = in_time_order(check_records(log, TYPES).events, Rule(), 10_000).questions
    assert sorted((one.index, one.task) for one in asked) == sorted(expected)
    assert len({task for _, task in expected}) == 4


def test_the_answers_do_not_depend_on_the_machines_pace(open_new, monkeypatch):
    def answers(seconds_per_glance):
        clock = SimpleNamespace(monotonic=count(0, seconds_per_glance).__next__)
        monkeypatch.setattr("stream_recs.store.views.view.time", clock)
        with open_new() as recs:
            return [one.lists for one in run_trial(recs, trial, dict.fromkeys(Task, ("auto",)))]

    monkeypatch.setattr("stream_recs.store.views.lagging._ALWAYS_FRESH_EVENTS", 0)
    trial = in_time_order(check_records(simulated(1500, users=60, items=80), TYPES).events, Rule(), 20)
    trial = trial._replace(questions=[one for one in trial.questions if one.task is Task.NEW])
    assert answers(0) == answers(100) != []


def test_no_answer_can_see_its_own_future(tmp_path):
    """Every item occurs once, so any hit would be a leak. So would a prediction of ratings that are pure chance."""
    chance = random.Random(0)
    log = [rate(chance.randrange(40), f"only-{at}", chance.choice([1, 5]), time=START + at // 7) for at in range(600)]
    result = evaluate([write_csv(tmp_path / "log.csv", log)], Reading(), Plan(100), Watcher())
    assert {name: scores.hit_rate.value for name, scores in result.new.items()} == dict.fromkeys(result.new, 0)
    assert all(scores.mae.value > 1.7 for scores in result.ratings.values())
    assert result.new and result.taste["auto"].hit_rate.value < 0.05
    assert result.ratings


@pytest.mark.slow
def test_the_command_prints_scores_and_writes_a_report(tmp_path, store, recs):
    log = write_csv(tmp_path / "<b>.csv", shop_events())
    done = run("evaluate", log, "--questions", 200, "--html", "report.html", "--json", **store)
    result, page = json.loads(done.stdout), (tmp_path / "report.html").read_text()
    auto, popular = (result["new"][name]["hit_rate"] for name in ("auto", "popular"))
    assert auto["value"] - auto["error"] > popular["value"] + popular["error"]
    assert 0.02 < auto["error"] < 0.15
    assert result["repeats"]["again"]["hit_rate"]["value"] > 0.8
    assert result["notes"][-1].startswith("Predicted ratings were not measured")
    assert (page.count("<svg"), page.count("<table"), "<b>" in page, "http" in page) == (2, 4, False, False)
    assert recs.stats().events == 0


def test_a_stores_flags_are_refused(tmp_path):
    for arguments in (["evaluate", "log.csv", "--redis", "redis://x"], ["--namespace", "shop", "evaluate", "log.csv"]):
        done = run(*arguments)
        assert done.returncode == 2 and ("--redis" in done.stderr or "--namespace: has no meaning" in done.stderr)


@pytest.mark.slow
def test_small_and_undated_logs_say_what_could_be_measured(tmp_path):
    with pytest.raises(LogError, match=r"too small to measure, with 20 events.*30 are needed"):
        evaluate([write_csv(tmp_path / "log.csv", simulated(20))], Reading(), Plan(100), Watcher())
    undated = write_csv(tmp_path / "log.csv", [one | {"time": None} for one in shop_events(400)])
    result = evaluate([undated], Reading(), Plan(100), Watcher())
    assert "has no times" in result.notes[0]
    assert "auto" in result.new
    assert "trending" not in result.new


def test_the_next_visit_is_all_that_is_new_before_the_next_absence():
    hours_and_items = [*((0, f"old-{at}") for at in range(20)), (10, "old-1"), (12, "a"), (17, "b"), (30, "c")]
    log = [rate("amy", item, 4, time=START + 3600 * hour) for hour, item in hours_and_items]
    asked = in_time_order(check_records(log, TYPES).events, Rule(), 100).questions
    assert [(one.index, one.right) for one in asked if one.task is Task.NEXT_VISIT] == [(20, {"a", "b"}), (23, {"c"})]


@pytest.mark.slow
def test_all_four_measures_with_popular_beside_each(tmp_path):
    log = orders(600)
    titles = {f"{one['item']},thing of {one['item'][:2]}" for one in log}
    (tmp_path / "items.csv").write_text("\n".join(["item,title", *titles]))
    done = run("evaluate", write_csv(tmp_path / "log.csv", log), "--items", "items.csv", "--questions", 100, "--json")
    result = json.loads(done.stdout)
    for measure in ("new", "next_visit", "taste", "new_items"):
        auto, popular = (result[measure][name]["ndcg"]["value"] for name in ("auto", "popular"))
        assert auto > 1.5 * popular > 0, measure


def test_the_verdict_names_the_best_for_each_occasion_and_doubts_a_small_lead():
    def lists(**values):
        return {name: ListScores(*[Estimate(value, 0.02)] * 3) for name, value in values.items()}

    ratings = {
        name: RatingScores(*[Estimate(value, 0.01)] * 2) for name, value in (("item-mean", 0.9), ("slope-one", 0.7))
    }
    scores = [lists(popular=0.1, auto=0.3), lists(auto=0.2, trending=0.21), {}, {}, {}, ratings]
    result = Evaluation("log", 9, 9, 9, 0, dict.fromkeys(("new", "next_visit", "rating"), 99), *scores, [], [], [])
    assert list(report.verdicts(result)) == [
        "In the middle of a visit, auto is best, clearly ahead of popular.",
        "For a user who comes back, trending is best, but its lead over auto could be chance.",
        "For predicting ratings, slope-one is best, clearly ahead of item-mean.",
    ]
    assert all(text in report.html(result) for text in ("auto is best", "NDCG: 1 if", "MAE: by how many stars"))
