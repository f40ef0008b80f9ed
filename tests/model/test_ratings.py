from itertools import count, pairwise

import pytest

from stream_recs import Recommender
from tests.support.logs import START

HOUR = 3600


def event(kind, after=0, **fields):
    return {"type": kind, "time": START + after, **fields}


@pytest.fixture
def rating(recs):
    users = count()

    def of(*events):
        user = next(users)
        assert recs.ingest(one | {"user": user, "item": "x"} for one in events).accepted == len(events)
        (entry,) = recs.user(user).items
        return entry.rating

    return of


def test_the_ladder(rating):
    click, purchase = rating(event("click")), rating(event("purchase"))
    two_visits = rating(event("click"), event("click", HOUR))
    endless_visits = rating(*(event("click", HOUR * at, seconds=9999) for at in range(100)))
    assert 1 <= rating(event("skip", quantity=1e30)) < rating(event("skip")) < 3 < click
    assert click < two_visits < endless_visits < purchase
    assert click < rating(event("save")) == rating(event("save"), event("save", HOUR)) < purchase
    assert rating(event("play", quantity=1e30)) <= 5


def test_an_occasion_is_a_half_hour_of_the_clock(rating):
    def at(clock):
        return {"type": "click", "time": f"2026-05-01T{clock}Z"}

    assert rating(at("20:00:00"), at("20:29:59")) == rating(at("20:00:00"))
    assert rating(at("20:29:59"), at("20:30:00")) > rating(at("20:00:00"))


def test_longer_is_better(rating):
    assert 3 < rating(event("click", seconds=1)) < rating(event("click")) < rating(event("click", seconds=300))
    plays = [rating(event("play", seconds=seconds, duration=200)) for seconds in (19, 20, 100, 200, 500)]
    assert plays[0] == rating(event("skip"))
    assert 3 < plays[1] < plays[2] < plays[3] == plays[4] == rating(event("play"))
    assert rating(event("play", duration=200)) == rating(event("play", duration=0)) == plays[3]
    assert 3 < rating(event("play", seconds=20)) < plays[3]


@pytest.mark.parametrize("kind", ["play", "purchase"])
def test_repeats_have_diminishing_returns(rating, kind):
    ratings = [rating(*(event(kind, HOUR * at) for at in range(times))) for times in range(1, 5)]
    gains = [more - less for less, more in pairwise(ratings)]
    assert gains[0] > gains[1] > gains[2] > 0


def test_one_order_is_one_purchase(rating):
    assert rating(event("purchase", quantity=12), event("purchase", 1)) == rating(event("purchase"))


def test_the_latest_word_overrides_behaviour(rating):
    assert rating(event("rate", value=0.004), event("purchase", 5)) == 0
    assert rating(event("rate", value=4.27)) == 4.27
    assert rating(event("dislike", 9), event("like", 1)) == 1
    assert rating(event("dislike"), event("like")) == 5
    assert rating(event("like"), event("dislike")) == 1
    assert rating(event("click"), event("like"), event("clear", 1)) == rating(event("click"))
    assert rating(event("click", value=99.9)) == rating(event("click"))


def test_refunds(rating):
    bought, purchase = event("purchase", quantity=3), rating(event("purchase"))
    assert rating(bought, event("refund", HOUR, quantity=2)) == purchase
    assert rating(bought, event("refund", HOUR, quantity=2), event("refund", 2 * HOUR)) is None
    assert rating(event("click"), bought, event("like", 1), event("refund", HOUR, quantity=3)) == rating(event("click"))
    assert rating(bought, event("refund", HOUR, quantity=3), event("rate", 2 * HOUR, value=2)) == 2
    assert rating(bought, event("refund", HOUR, quantity=99), event("purchase", 2 * HOUR)) == purchase
    assert rating(bought, event("refund", 1, quantity=99), event("purchase", 2)) == purchase
    assert (
        rating(event("purchase", quantity=0.3), event("refund", 1, quantity=0.1), event("refund", 2, quantity=0.2))
        is None
    )


def test_evidence_that_says_nothing_of_taste(rating):
    assert rating(event("purchase", gift=True)) is rating(event("refund")) is rating(event("clear")) is None


def test_a_gift_is_seen_but_stays_out_of_the_tables(recs):
    recs.ingest({"user": "amy", "item": item, "type": "purchase", "gift": item == "b"} for item in "ab")
    assert recs.pair("a", "b").count == 0
    assert len(recs.recommend("amy")) == 0


def test_user_shows_the_evidence(recs):
    events = [
        event("click", seconds=45),
        event("click", HOUR),
        event("purchase", HOUR, quantity=2),
        event("like", HOUR),
    ]
    recs.ingest(one | {"user": "amy", "item": "x"} for one in events)
    assert recs.user("amy").items[0].evidence == {
        "visits": 2,
        "longest_stay": 45,
        "purchases": 1,
        "units_bought": 2,
        "word": "like",
        "last": "2023-11-14T23:13:20Z",
    }


def test_the_rule_is_configurable(store):
    with Recommender.open(**store, ratings={"click": 1, "like": 4.5, "types": {"Comment": 3, "report": -1}}) as recs:
        recs.ingest({"user": "amy", "item": kind, "type": kind} for kind in ("click", "like", "COMMENT", "report"))
        ratings = {entry.item: entry.rating for entry in recs.user("amy").items}
    assert ratings == {"click": 4, "like": 4.5, "COMMENT": 4.5, "report": 2}


def test_a_track_that_was_shelved_long_ago_rates_lower_if_its_owner_plays_things(fake):
    def event(item, kind, day, user="amy"):
        return {"user": user, "item": item, "type": kind, "time": 1_600_000_000 + 86_400 * day}

    def ratings(user):
        return {entry.item: entry.rating for entry in fake.user(user).items}

    fake.ingest(
        [
            event("shelved", "purchase", 0),
            event("loved", "purchase", 0),
            event("loved", "play", 1),
            event("loved", "play", 2),
        ]
    )
    before = ratings("amy")
    fake.ingest(
        [event("new", "purchase", 400), event("kettle", "purchase", 0, "ben"), event("new", "purchase", 400, "ben")]
    )
    assert ratings("amy") == before | {"shelved": 3.67, "new": 4.33}
    assert ratings("ben") == {"kettle": 4.33, "new": 4.33}
