"""Asks, then learns, through the product's own read and write paths."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from stream_recs.api.queries import ListQuery, PredictQuery
from stream_recs.client.recommender import Recommender
from stream_recs.evaluation.questions import Question, Task, Trial
from stream_recs.write.batches import EVENTS_PER_COMMIT

TOP = 10


@dataclass(frozen=True, slots=True)
class Answered:
    question: Question
    lists: dict[str, list[str]] = field(default_factory=dict)  # by strategy
    errors: dict[str, float] = field(default_factory=dict)  # of each predictor's rating


def run_trial(recs: Recommender, trial: Trial, strategies: Mapping[Task, Sequence[str]]) -> Iterator[Answered]:
    """Each question is asked when the store holds exactly the events before it."""
    writer = recs.writer()
    reader = recs.reader()
    reader.view.age_by_events()
    events = trial.events
    sent = 0
    for question in trial.questions:
        index = question.index
        for start in range(sent, index, EVENTS_PER_COMMIT):
            writer.apply(events[start : min(start + EVENTS_PER_COMMIT, index)])
        sent = index
        answered = Answered(question)
        for strategy in strategies[question.task]:
            if question.task is Task.RATING:
                rating = reader.predict(PredictQuery(question.user, events.item[index], strategy)).rating
                answered.errors[strategy] = (3 if rating is None else rating) - events.value[index]
            else:
                is_repeat = question.task is Task.REPEAT
                query = ListQuery(
                    question.user, n=TOP, strategy=strategy, include_seen=is_repeat, candidates=trial.candidates
                )
                answered.lists[strategy] = [entry.item for entry in reader.recommend(query)]
        yield answered
