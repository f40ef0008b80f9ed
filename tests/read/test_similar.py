import random

import pytest

from stream_recs.read.strategies import SIMILARITIES
from tests.support.logs import dataset, simulated, titled

ALSO = {"also-viewed": "click", "also-bought": "purchase"}


def names(listed):
    return [entry.item for entry in listed]


@pytest.mark.parametrize("by", SIMILARITIES)
def test_lists_are_ordered_filtered_and_never_hold_the_item(recs, by):
    assert names(recs.similar("i1", by=by)) == []
    recs.ingest(simulated(1500, users=40, items=30))
    recs.put_items(titled(30))
    whole = recs.similar("i1", by=by, n=100).items
    assert len(whole) > 5 and "i1" not in names(whole)
    assert whole == sorted(whole, key=lambda entry: (-entry.score, entry.item))
    assert recs.similar("i1", by=by, n=3, offset=1, exclude=[whole[0].item]).items == whole[2:5]
    assert recs.similar("i1", by=by, n=100, min_support=4).items == [one for one in whole if one.support >= 4]


def test_an_also_list_counts_only_its_own_behaviour(recs):
    amy = [("tent", "click"), ("stove", "click"), ("tent", "purchase"), ("pegs", "purchase"), ("map", "save")]
    amy += [("lamp", "purchase"), ("lamp", "refund")]
    recs.ingest({"user": "amy", "item": item, "type": kind} for item, kind in amy)
    recs.ingest({"user": "ben", "item": item, "type": kind} for item, kind in [("tent", "click"), ("rope", "purchase")])
    assert [(entry.item, entry.support) for entry in recs.similar("tent", by="also-viewed")] == [("stove", 1)]
    assert [(entry.item, entry.support) for entry in recs.similar("tent", by="also-bought")] == [("pegs", 1)]


@pytest.mark.parametrize("by", ALSO)
def test_also_scores_match_a_plain_count(shards, recs, by):
    recs.ingest(log := simulated(900, users=30, items=12))
    users = {}
    for event in log:
        if event["type"] == ALSO[by]:
            users.setdefault(event["item"], set()).add(event["user"])
    everyone, own, expected = len(set().union(*users.values())), users.pop("i1"), {}
    for item, theirs in users.items():
        if both := len(own & theirs):
            excess = both - len(own) * len(theirs) / (everyone + 1)
            expected[item] = excess / (len(own) * len(theirs)) ** 0.5 * both / (both + 5)
    assert {entry.item: entry.score for entry in recs.similar("i1", by=by, n=100)} == pytest.approx(expected)


@pytest.mark.parametrize(("by", "kind"), [*ALSO.items(), ("auto", "purchase")])
def test_neither_a_bestseller_nor_a_coincidence_comes_first(recs, by, kind):
    chance, baskets = random.Random(0), {}
    for user in range(600):
        basket = [f"main-{user % 10}"] + [f"companion-{user % 10}"] * (chance.random() < 0.4)
        basket += ["bestseller"] * (chance.random() < 0.7) + [f"once-{user}"] * (user < 10)
        baskets[user] = chance.sample(basket, len(basket))
    recs.ingest({"user": user, "item": item, "type": kind} for user in baskets for item in baskets[user])
    assert [names(recs.similar(f"main-{at}", by=by))[0] for at in range(10)] == [f"companion-{at}" for at in range(10)]


@pytest.mark.slow
def test_star_wars_is_like_its_sequels(recs):
    recs.replay(dataset("raw/ml-100k/u.data"))
    assert {"172", "181"} <= set(names(recs.similar(50, by="adjusted-cosine")))
