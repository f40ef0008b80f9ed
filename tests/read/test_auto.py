"""How `auto`, `trending` and `again` behave, on simulated events."""

import random
import time
from itertools import chain, count, islice

import numpy as np
import pytest

from stream_recs import InputError, Recommender
from stream_recs.api.times import SECOND, now
from stream_recs.cli.simulation import visits
from stream_recs.server.overview import overview
from stream_recs.write import training
from tests.support.logs import START, write_csv
from tests.support.processes import Server


def names(listed):
    return [entry.item for entry in listed]


def click(user, item, when=None):
    return {"user": user, "item": item, "type": "click", "time": when}


def weights(recs):
    return overview(recs.reader()).weights


def stream(recs, events, size=50):
    for at in range(0, len(events), size):
        recs.ingest(events[at : at + size])


def shop_events(size=1200):
    events = chain.from_iterable(islice(visits(600), size))
    return [event | {"time": START + 20 * at} for at, event in enumerate(events)]


@pytest.fixture
def site(recs):
    stream(recs, shop_events(), 200)
    return recs


def news(size):
    """Everyone reads the newest story, whatever they read before."""
    chance = random.Random(0)
    return [click(chance.randrange(300), at // 12 - (chance.random() < 0.2), START + 60 * at) for at in range(size)]


@pytest.mark.slow
def test_it_learns_what_matters_and_every_server_has_it(store, open_new, monkeypatch):
    def hit_rate(recs, log):
        stream(recs, log[:2000], 10)
        hits = []
        for event in log[2000:]:
            hits.append(names(recs.recommend(event["user"], n=1)) == [str(event["item"])])
            recs.ingest(event)
        return np.mean(hits)

    with Recommender.open(**store) as recs, Server(**store) as server:
        learned = hit_rate(recs, news(2200))
        assert recs.stats().lessons > 50
        assert [entry["item"] for entry in server.get("/v1/recommend", user=7)[1]["items"]] == names(recs.recommend(7))
        before = weights(recs)
        recs.rebuild()
        assert weights(recs) == before
    monkeypatch.setattr(training, "_ration", lambda *_: 0)
    with open_new() as untaught:
        assert learned > hit_rate(untaught, news(2200)) + 0.15


def test_an_example_is_ranked_before_its_event_is_in_the_tables(site, monkeypatch):
    seen, trained_on = [], training._trained_on

    def spy(blend, context, example):
        seen.append((context.view.state.events, len(context.ratings), len(example.answers)))
        return trained_on(blend, context, example)

    site.ingest(click("new", "jazz/blue-hour"))
    monkeypatch.setattr(training, "_trained_on", spy)
    before = site.stats().events
    site.ingest([click("new", item) for item in ("jazz/late-tram", "jazz/tin-roof")] * 10)
    assert seen == [(before, 1, 1)]


def test_one_log_gives_one_result_however_slow_the_machine(open_new, tmp_path, monkeypatch):
    path, found = write_csv(tmp_path / "log.csv", shop_events(3000)), []
    for pace in (0, 1000):
        monkeypatch.setattr(time, "monotonic", count(0, pace).__next__)
        with open_new() as recs:
            recs.replay(path)
            found.append((recs.stats().lessons, weights(recs), [recs.recommend(f"listener-{at}") for at in range(40)]))
    assert found[0] == found[1] and found[0][0] > 100


def test_a_file_in_any_order_gives_the_same_lists(open_new, tmp_path):
    log, lists = shop_events(600), []
    for order in (log, log[::-1], random.Random(0).sample(log, len(log))):
        with open_new() as recs:
            recs.replay(write_csv(tmp_path / "log.csv", order))
            assert recs.stats().lessons > 50
            lists.append([names(recs.recommend(event["user"])) for event in log[:40]])
    assert lists[0] == lists[1] == lists[2]


def test_a_shared_account_follows_whoever_is_using_it(site):
    for shelf, titles in [
        ("jazz", ["blue-hour", "late-tram", "brushwork", "smoke-rings"]),
        ("metal", ["iron-tide", "black-anvil", "frost-giant"]),
    ]:
        site.ingest({"user": "family", "item": f"{shelf}/{title}", "type": "play"} for title in titles)
        assert all(item.startswith(shelf) for item in names(site.recommend("family", n=3)))


@pytest.mark.parametrize("kind", ["skip", "dislike"])
@pytest.mark.parametrize("liked", [[], ["jazz/blue-hour"]])
def test_skips_and_dislikes_push_similar_items_down(site, kind, liked):
    def places(events):
        listed = names(site.recommend(n=100, events=events, exclude=["metal/iron-tide"]))
        return np.mean([place for place, item in enumerate(listed) if item.startswith("metal")])

    visit = [{"item": item, "type": "play"} for item in liked]
    assert places([*visit, {"item": "metal/iron-tide", "type": kind}]) > places(visit) + 1


def test_one_bot_takes_over_neither_the_weights_nor_the_trends(site):
    end, chance = START + 20 * len(shop_events()), random.Random(0)
    items, users = names(site.recommend(n=100)), [f"listener-{at}" for at in range(0, 60, 2)]
    lessons, tops = site.stats().lessons, [set(names(site.recommend(user, n=5))) for user in users]
    for at, item in enumerate(chance.sample(items, len(items))):
        site.ingest([click("bot", item, end + at), *[click("bot", "spam", end + at)] * 20])
    assert site.stats().lessons - lessons <= 20
    assert "spam" not in names(site.recommend(strategy="trending"))
    assert (
        np.mean([len(top & set(names(site.recommend(user, n=5)))) for user, top in zip(users, tops, strict=True)]) > 3.5
    )


def test_trending_runs_on_event_time_whatever_one_clock_says(recs):
    recs.ingest(click(user, "classic", START - 30 * 86_400) for user in range(100))
    recs.ingest(click(user, "yesterday", START - 86_400) for user in range(30))
    recs.ingest(click(user, "breaking", START + user) for user in range(10))
    assert names(recs.recommend(strategy="popular")) == ["classic", "yesterday", "breaking"]
    assert names(recs.recommend(strategy="trending")) == ["breaking", "yesterday", "classic"]
    recs.ingest(click("wrong", "future", now() // SECOND + 80_000))
    assert names(recs.recommend(strategy="trending"))[:2] == ["breaking", "yesterday"]


def test_again_lists_habits(recs):
    def buy(item, day, **more):
        return {"user": "amy", "item": item, "type": "purchase", "time": START + day * 86_400, **more}

    recs.ingest(
        [buy("milk", day) for day in (70, 80, 90)] + [buy("lamp", 1), buy("soap", 90), buy("toy", 90, gift=True)]
    )
    recs.ingest(
        [
            buy("shoes", 80),
            buy("shoes", 85, type="refund"),
            buy("hat", 85),
            buy("hat", 86, type="dislike"),
            buy("pan", 90, type="click"),
        ]
    )
    listed = recs.recommend("amy", strategy="again", explain=True)
    assert names(listed) == ["milk", "soap", "lamp"]
    assert listed[0].explanation[0].text == "because you bought milk"


def test_again_follows_the_basket_that_has_been_begun(site):
    own = ["camping/sleeping-bag", "baking/scales"]
    site.ingest({"user": "amy", "item": item, "type": "purchase", "time": START} for item in own)
    for cart, first in zip(["camping/tent", "baking/loaf-tin"], own, strict=True):
        assert names(site.recommend("amy", strategy="again", items=[cart]))[0] == first


def test_a_cart_is_explained_as_a_cart(site):
    reasons = site.recommend(items=["camping/tent"], explain=True)[0].explanation
    assert reasons[0].text == "because camping/tent is in your cart"


def test_a_guest_gets_what_a_user_would_and_nothing_is_stored(site):
    visit = [
        {"item": "camping/tent", "type": "click", "time": START},
        {"item": "baking/whisk", "type": "save", "time": START + 1},
    ]
    site.ingest(event | {"user": "twin"} for event in visit)
    before = site.stats()
    for strategy in ("auto", "slope-one"):
        assert site.recommend(events=visit, strategy=strategy) == site.recommend("twin", strategy=strategy)
    assert all(item.startswith("garden") for item in names(site.recommend(items=["garden/trowel", "unheard-of"], n=3)))
    assert "garden/trowel" not in names(site.recommend("twin", items=["garden/trowel"], n=100))
    assert site.stats() == before
    with pytest.raises(InputError, match=r"events\[1\]: type: 'fly' is unknown"):
        site.recommend(events=[visit[0], {"item": "x", "type": "fly"}])


@pytest.mark.parametrize("strategy", ["auto", "slope-one", "popular", "trending", "again"])
def test_candidates_are_ranked_exactly(site, strategy):
    wanted = [*names(site.recommend(n=14)), "z-unknown", "a-unknown"]
    site.ingest({"user": "amy", "item": wanted[0], "type": "play"})
    listed = site.recommend("amy", strategy=strategy, candidates=wanted + wanted[:2], exclude=[wanted[1]], explain=True)
    assert sorted(names(listed)) == sorted(set(wanted) - {wanted[1]})
    assert listed.items == sorted(listed, key=lambda entry: (-entry.score, entry.item))
    assert names(listed)[-1] == "z-unknown"
    assert len(site.recommend("amy", strategy=strategy, candidates=[])) == 0


def test_explanations_come_from_the_scores(site):
    site.ingest(
        [
            {"user": "amy", "item": "jazz/blue-hour", "type": "play"},
            {"user": "amy", "item": "camping/tent", "type": "purchase"},
        ]
    )
    plain, explained = site.recommend("amy", n=6), site.recommend("amy", n=6, explain=True)
    assert [(entry.item, entry.score) for entry in explained] == [(entry.item, entry.score) for entry in plain]
    for entry in explained:
        cause = "played jazz/blue-hour" if entry.item.startswith("jazz") else "bought camping/tent"
        assert next(reason.text for reason in entry.explanation if reason.item) == f"because you {cause}"
    for entry in site.recommend("amy", strategy="slope-one", explain=True):
        assert sum(reason.amount for reason in entry.explanation) == pytest.approx(entry.score)
    assert site.recommend(strategy="trending", explain=True)[0].explanation[0].text == "trending"


def test_guests_over_http(store, site):
    with Server(**store) as server:
        status, reply = server.call("POST", "/v1/recommend?n=2", {"items": ["camping/tent"], "explain": True})
        assert (status, [entry["item"][:7] for entry in reply["items"]]) == (200, ["camping"] * 2)
        for body in (b"[", b"[]", b'{"n": "\xff"}', b'{"events": [1]}', b'{"items": [{}]}', b'{"a":' * 100_000):
            assert server.call("POST", "/v1/recommend", body)[0] == 400


def test_readers_that_met_the_items_in_another_order_agree(store):
    with Recommender.open(**store, shards=3) as early, Recommender.open(**store) as late:
        events = shop_events(400)
        for at in range(0, len(events), 20):
            early.ingest(events[at : at + 20])
            early.recommend()
        late.recommend()
        assert late._reader.view.items.names != early._reader.view.items.names
        for user in {event["user"] for event in events[:300]}:
            assert names(early.recommend(user)) == names(late.recommend(user))
