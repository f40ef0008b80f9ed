"""Each strategy reaches a floor of quality: on simulated tastes always, and on MovieLens where that is at hand."""

import csv
import gzip
import random
from collections import defaultdict

import pytest

from stream_recs import Recommender
from stream_recs.read.strategies import STRATEGIES
from tests.support.logs import START, dataset, rate

RANKING = [name for name, strategy in STRATEGIES.items() if not strategy.lists_seen]


def simulated_tastes():
    """Three groups, each of which loves and seeks out a third of the items. Some items are better than others."""
    chance, events = random.Random(0), []
    for at in range(6000):
        user, item = chance.randrange(150), chance.randrange(90)
        if chance.random() < 0.3:
            item += user % 3 - item % 3
        stars = 1.2 + 2 * (user % 3 == item % 3) + 1.8 * item / 90 + chance.gauss(0, 0.3)
        events.append(rate(str(user), str(item), round(min(max(stars, 1), 5), 1), time=START + 60 * at))
    return events


def movielens():
    with gzip.open(dataset("logs/movielens-100k.csv.gz"), "rt") as file:
        return [row | {"value": float(row["value"])} for row in csv.DictReader(file)][:40_000]


@pytest.fixture(scope="module", params=[simulated_tastes, movielens])
def held_out(request, redis_server):
    """A store without a fifth of the ratings, and those ratings by user."""
    chance, known, hidden = random.Random(0), [], defaultdict(dict)
    for event in {(event["user"], event["item"]): event for event in request.param()}.values():
        if chance.random() < 0.2:
            hidden[event["user"]][event["item"]] = event["value"]
        else:
            known.append(event)
    with Recommender.open(redis=redis_server.url, namespace=f"floors-{request.param.__name__}") as recs:
        recs.ingest(known)
        yield recs, dict(list(hidden.items())[:80])
        recs.drop()


@pytest.mark.parametrize("strategy", RANKING)
def test_it_puts_what_a_user_rates_higher_first(held_out, strategy):
    """Chance gets half of the pairs right."""
    recs, hidden = held_out
    agreements = []
    for user, ratings in hidden.items():
        stars = [ratings[entry.item] for entry in recs.recommend(user, strategy=strategy, candidates=list(ratings))]
        agreements += [one > other for at, one in enumerate(stars) for other in stars[at:] if abs(one - other) >= 1]
    floor = 0.65 if STRATEGIES[strategy].support else 0.54  # those that predict ratings must do better
    assert len(agreements) > 500 and sum(agreements) / len(agreements) > floor
