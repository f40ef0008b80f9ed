"""Asks, then learns, through the product's own read and write paths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from stream_recs.api.events import Events
from stream_recs.api.queries import PredictQuery, RecommendQuery
from stream_recs.client.recommender import Recommender
from stream_recs.evaluation.questions import Question, Task
from stream_recs.write.batches import EVENTS_PER_COMMIT

TOP = 10


@dataclass(frozen=True, slots=True)
class Answered:
    question: Question
    lists: dict[str, list[str]] = field(default_factory=dict)  # by strategy
    errors: dict[str, float] = field(default_factory=dict)  # of each predictor's rating


def run_trial(
    recs: Recommender,
    events: Events,
    questions: Sequence[Question],
    strategies: Callable[[Task], Sequence[str]],
) -> Iterator[Answered]:
    """Each question is asked when the store holds exactly the events before its own."""
    writer = recs.writer()
    reader = recs.reader()
    sent = 0
    for question in questions:
        index = question.index
        answered = Answered(question)
        for at in range(sent, index, EVENTS_PER_COMMIT):
            writer.apply(events[at : min(at + EVENTS_PER_COMMIT, index)])
        sent = index
        user = events.user[index]
        for strategy in strategies(question.task):
            if question.task is Task.RATING:
                rating = reader.predict(PredictQuery(user=user, item=events.item[index], strategy=strategy)).rating
                answered.errors[strategy] = (3 if rating is None else rating) - events.value[index]
            else:
                query = RecommendQuery(user=user, n=TOP, strategy=strategy, include_seen=question.task is Task.REPEAT)
                answered.lists[strategy] = [entry.item for entry in reader.recommend(query)]
        yield answered
