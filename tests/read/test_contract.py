"""What every strategy must do."""

import inspect
import math

import pytest

from stream_recs import InputError, Recommender
from stream_recs.api.replies import Prediction
from stream_recs.api.times import SECOND, now
from stream_recs.read.strategies import PREDICTORS, STRATEGIES
from tests.support.logs import rate, simulated
from tests.support.reference import Reference

LOG = simulated(1500, users=20, items=80)
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def names(listed):
    return [entry.item for entry in listed]


@pytest.fixture
def shop(shards, recs):
    recs.ingest(LOG)
    return recs


@every_strategy
def test_an_empty_store_lists_nothing(recs, strategy):
    assert names(recs.recommend("amy", strategy=strategy)) == []


@every_strategy
def test_a_stranger_gets_a_list_only_if_it_needs_no_user(shop, strategy):
    assert len(shop.recommend("nobody", strategy=strategy)) == (0 if STRATEGIES[strategy].needs_user else 10)


@every_strategy
def test_lists_are_best_first_with_ties_by_id(shop, strategy):
    listed = shop.recommend("u1", strategy=strategy, n=1000)
    assert listed.strategy == strategy and len(listed) > 7
    assert all(math.isfinite(entry.score) for entry in listed)
    assert listed.items == sorted(listed, key=lambda entry: (-entry.score, entry.item))
    assert len(set(names(listed))) == len(listed)


@every_strategy
def test_pages_agree(shop, strategy):
    whole = shop.recommend("u1", strategy=strategy, n=1000, include_seen=True).items
    pages = [shop.recommend("u1", strategy=strategy, n=7, offset=at, include_seen=True) for at in range(0, 91, 7)]
    assert len(whole) > 7
    assert [entry for page in pages for entry in page] == whole
    assert len(pages[-1]) == 0


@every_strategy
def test_exclusions_apply_before_the_cut(shop, strategy):
    whole = names(shop.recommend("u1", strategy=strategy, n=7))
    assert len(whole) == 7
    assert names(shop.recommend("u1", strategy=strategy, n=5, exclude=[*whole[:2], "unknown"])) == whole[2:]


@pytest.mark.parametrize("strategy", [name for name, strategy in STRATEGIES.items() if not strategy.lists_seen])
def test_seen_items_are_left_out(shop, strategy):
    seen = Reference(LOG).seen["u1"]
    unseen = set(names(shop.recommend("u1", strategy=strategy, n=1000)))
    assert unseen and not seen & unseen
    assert seen & set(names(shop.recommend("u1", strategy=strategy, n=1000, include_seen=True)))


@every_strategy
def test_every_item_is_explained(shop, strategy):
    listed = shop.recommend("u1", strategy=strategy, explain=True)
    assert names(listed) == names(shop.recommend("u1", strategy=strategy))
    assert len(listed) and all(reason.text for entry in listed for reason in entry.explanation)


@pytest.mark.parametrize("strategy", PREDICTORS)
def test_without_evidence_a_predictor_names_what_stands_in(recs, strategy):
    assert recs.predict("amy", "a", strategy=strategy).rating is None
    recs.ingest([rate("amy", "a", 2), rate("ben", "b", 4), rate("ben", "c", 4), rate("cy", "b", 4)])
    assert recs.predict("amy", "unknown", strategy=strategy) == Prediction(2, 2, 0, "user-mean")
    assert recs.predict("nobody", "b", strategy=strategy).strategy == "item-mean"
    assert recs.predict("cy", "c", strategy=strategy).rating == 4


def test_what_counts_as_seen_can_be_narrowed(recs):
    today, long_ago = now() // SECOND, now() // SECOND - 90 * 86400
    recs.ingest(
        [
            {"user": "amy", "item": "viewed", "type": "click", "time": today},
            {"user": "amy", "item": "bought", "type": "purchase", "time": today},
            {"user": "amy", "item": "given", "type": "purchase", "time": today, "gift": True},
            {"user": "amy", "item": "bought-long-ago", "type": "purchase", "time": long_ago},
            {"user": "amy", "item": "bought-long-ago", "type": "click", "time": long_ago},
            {"user": "amy", "item": "liked", "type": "like", "time": today},
            {"user": "amy", "item": "disliked", "type": "dislike", "time": today},
        ]
    )

    def left_out(**options):
        return {entry.item for entry in recs.user("amy").items} - set(names(recs.recommend("amy", **options)))

    assert len(left_out()) == 6
    assert left_out(seen_types=["purchase"]) == {"bought", "given", "bought-long-ago", "disliked"}
    assert left_out(seen_types=["Purchase", "dislike"], seen_within="30d") == {"bought", "given", "disliked"}


@pytest.mark.parametrize(
    "history",
    [
        [],
        [{"item": "i1", "type": "click"}],
        [{"item": "i1", "type": "skip"}, {"item": "i2", "type": "skip"}],
        [{"item": "known-to-no-one-else", "type": "purchase"}],
        [{"item": "i1", "type": "refund"}],
    ],
)
def test_auto_fills_the_list_for_anyone(shop, history):
    shop.ingest(event | {"user": "new"} for event in history)
    assert len(shop.recommend("new")) == 10
    assert len(shop.recommend("new", n=1000)) == shop.stats().items - len(history)


def test_popular_counts_each_fan_once(recs):
    recs.ingest({"user": "bot", "item": "a", "type": "play"} for _ in range(50))
    recs.ingest({"user": user, "item": item, "type": "click"} for user in "xy" for item in ("9", "10"))
    recs.ingest({"user": user, "item": "b", "type": "skip"} for user in "xyz")
    listed = recs.recommend(strategy="popular")
    assert [(entry.item, entry.score) for entry in listed] == [("10", 2), ("9", 2), ("a", 1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "best"}, "strategy: 'best' is unknown; the choices are auto, slope-one"),
        ({"similarity": "jaccard"}, "similarity: 'jaccard' is unknown; the choices are pearson, cosine"),
        ({"k": 0}, "k: Expected int >= 1"),
        ({"shrinkage": "nan"}, "shrinkage: "),
        ({"n": 0}, "n: Expected int >= 1"),
        ({"n": 10_001}, "n: Expected int <= 10000"),
        ({"offset": -1}, "offset: "),
        ({"colour": "red"}, "option: 'colour' is unknown; the options are user, placement, n"),
        ({"seen_within": "a while"}, "seen_within: 'a while' is not a span"),
        ({"seen_types": ["hum"]}, "seen_types: 'hum' is unknown"),
        ({"strategy": "slope-one"}, "user: is missing"),
        ({"min_support": 5}, "min_support: has no meaning for the strategy auto"),
        ({"k": 5, "strategy": "popular"}, "k: has no meaning for the strategy popular"),
        ({"negative": True, "strategy": "item-item"}, "negative: has no meaning for the strategy item-item"),
    ],
)
def test_bad_options_are_refused_by_name(recs, options, message):
    with pytest.raises(InputError, match=message):
        recs.recommend(**options)


def test_a_default_serves_the_strategies_that_use_it(store, shop):
    with Recommender.open(**store, recommend={"min_support": 10**6}) as strict:
        assert (len(strict.recommend("u1")), len(strict.recommend("u1", strategy="slope-one"))) == (10, 0)
    with pytest.raises(InputError, match="shrinkage: has no meaning for the strategy slope-one"):
        shop.predict("u1", "i1", shrinkage=5)


def test_pythons_signatures_are_the_queries(recs):
    assert list(inspect.signature(recs.predict).parameters)[:4] == ["user", "item", "strategy", "k"]
    assert recs.predict(item=1, user=2) == recs.predict(2, 1)
    with pytest.raises(TypeError, match="takes only user by position"):
        recs.recommend("amy", 5)
