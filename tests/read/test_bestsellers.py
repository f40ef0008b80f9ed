import random

import pytest

from tests.support.logs import START

DAY = 86_400
TYPES = ["click", "purchase", "purchase", "save", "play"]


def reference(events, counted, days):
    """By item, the users with such an event since the day that many days before the stream's clock."""
    last_times = {event["user"]: event["time"] for event in sorted(events, key=lambda event: event["time"])}
    clock = sorted(last_times.values())[-5]
    users = {}
    for event in events:
        if event["type"] == counted and event["time"] // DAY >= clock // DAY - days:
            users.setdefault(event["item"], set()).add(event["user"])
    return {item: len(own) for item, own in users.items()}


def scores(recs, counted, within=None):
    return {one.item: one.score for one in recs.recommend(strategy="popular", counting=counted, within=within, n=100)}


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_count_of_the_events_in_any_order(shards, recs, seed):
    chance = random.Random(seed)
    events = [
        {
            "user": f"u{chance.randrange(25)}",
            "item": f"i{chance.randrange(8)}",
            "type": chance.choice(TYPES),
            "time": START + chance.randrange(140 * DAY),
            "gift": chance.random() < 0.2,
        }
        for _ in range(900)
    ]
    for start in range(0, len(events), 100):
        recs.ingest(events[start : start + 100])
    recs.merge("u1", "u2")
    recs.forget("u3")
    events = [event | {"user": "u2"} if event["user"] == "u1" else event for event in events if event["user"] != "u3"]
    latest = [{"user": day, "item": "i0", "type": "purchase", "time": START + day * DAY} for day in range(140, 150, 2)]
    recs.ingest(latest)
    events += latest
    for counted in set(TYPES):
        for days in (1, 7, 30, 90):
            assert scores(recs, counted, f"{days}d") == reference(events, counted, days)
    assert scores(recs, "purchase") == reference(events, "purchase", 90) and recs.verify().ok


def test_a_refund_takes_the_purchase_back_and_words_count_apart(recs):
    recs.ingest({"user": user, "item": "x", "type": "purchase", "quantity": 2, "time": START} for user in "abc")
    recs.ingest(
        {"user": user, "item": "x", "type": "refund", "quantity": units, "time": START + 60}
        for user, units in (("a", 2), ("b", 1))
    )
    recs.ingest(
        {"user": user, "item": "y", "type": word, "time": START}
        for user, word in zip("abc", ["like", "like", "dislike"], strict=True)
    )
    assert [scores(recs, one) for one in ("purchase", "like", "dislike", "rate")] == [{"x": 2}, {"y": 2}, {"y": 1}, {}]
