"""Credit and experiments' sums, against a plain reference."""

import json
import random
from pathlib import Path

import pytest

from stream_recs import InputError
from stream_recs.api.times import SECOND, now
from tests.support import results as reference
from tests.support.logs import START
from tests.support.processes import Server, run
from tests.support.results import DAY

AB = {"a": {}, "b": {"options": {"n": 5}}}
TYPES = ["impression"] * 5 + ["click", "click", "purchase", "purchase", "refund", "save", "skip"]


def list_ids(recs, count=3):
    """By (variant, number), the id of a list of that variant."""
    by_variant = {recs.recommend(f"probe-{at}", placement="home").variant: f"probe-{at}" for at in range(20)}
    return {
        (variant, at): recs.recommend(user, placement="home").list
        for variant, user in by_variant.items()
        for at in range(count)
    }


def rows_of(report):
    return {
        row.variant: (row.users, row.impressions, row.clicks, row.purchases, row.revenue) for row in report.variants
    }


def random_events(chance, lists, count, days):
    events = []
    for time in chance.sample(range(START, START + days * DAY, 600), count):
        event = {"user": f"u{chance.randrange(12)}", "item": f"i{chance.randrange(4)}", "type": chance.choice(TYPES)}
        event |= {"time": time, "id": time}
        if chance.random() < (0.9 if event["type"] == "impression" else 0.5):
            event["list"] = chance.choice(sorted(lists))
        if event["type"] in ("purchase", "refund"):
            event |= {"quantity": chance.randint(1, 3), "price": chance.choice([0.1, 19.99, 1234567.89])}
        events.append(event)
    return events


def send(recs, events, lists):
    return recs.ingest(event | {"list": lists.get(event.get("list"))} for event in events)


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_in_any_order_equals_the_reference(shards, recs, open_new, seed):
    chance = random.Random(seed)
    recs.put_placements({"name": "home", "variants": AB})
    lists = list_ids(recs)
    events = random_events(chance, lists, 500, 60)
    sent = events + chance.sample(events, 50)  # with retries
    chance.shuffle(sent)
    for number, start in enumerate(range(0, len(sent), 50)):
        send(recs, sent[start : start + 50], lists)
        if number == 3:
            recs.merge("u1", "u2")
        if number == 6:
            recs.forget("u3")
    events = [event | {"user": "u2"} if event["user"] == "u1" else event for event in events if event["user"] != "u3"]

    def check(recs):
        assert rows_of(recs.report("home")) == reference.rows_of(events, "ab")
        first, last = START // DAY + 20, START // DAY + 24
        assert rows_of(recs.report("home", since=first * DAY, until=(last + 1) * DAY)) == reference.rows_of(
            events, "ab", first, last
        )
        for goal in ("clicks", "purchases", "revenue"):
            recs.put_placements({"name": "home", "variants": AB, "goal": goal})
            expected = reference.outcomes_of(events, goal)
            for outcome in recs.report("home").experiment.variants:
                own = expected[outcome.variant]
                assert (outcome.users, outcome.per_user) == (len(own), pytest.approx(float(sum(own) / (len(own) or 1))))
        assert recs.verify().ok

    check(recs)
    recs.rebuild()
    recs.backup("copy.zip")
    with open_new(shards=2) as restored:
        restored.restore("copy.zip")
        check(restored)


def test_older_days_become_fixed_totals_that_name_nobody(shards, recs, open_new):
    chance = random.Random(0)
    recs.put_placements({"name": "home", "variants": AB})
    lists = list_ids(recs, 20)
    events = sorted(random_events(chance, lists, 900, 150), key=lambda event: event["time"])
    events = [event for event in events if event["type"] != "refund"]  # which cannot reach a fixed day
    for event in (event for event in events if "list" in event):  # no list is clicked for months
        event["list"] = event["list"][0], (event["time"] - START) // (10 * DAY)
    for start in range(0, len(events), 30):
        send(recs, events[start : start + 30], lists)
    report = recs.report("home")
    assert rows_of(report) == reference.rows_of(events, "ab") and recs.verify().ok
    oldest = min(entry.time for entry in recs.export("u1").trail)
    assert "2024-01-30" < oldest < "2024-02-15"  # the log ends on 2024-04-12

    recs.rebuild()
    recs.backup("copy.zip")
    with open_new() as restored:
        restored.restore("copy.zip")
        assert restored.report("home") == report
    recs.forget("u1")
    assert recs.report("home", until="2024-01-30").days == [day for day in report.days if day.day < "2024-01-30"]
    assert recs.report("home").days != report.days
    report = recs.report("home")
    recs.expire("1d")
    assert recs.report("home") == report and recs.verify().ok
    assert (recs.export("u2").trail, recs.stats().users) == ([], 0)


def test_a_file_of_impressions_counts_once_also_after_they_have_left_the_profiles(recs):
    listed = recs.recommend().list
    rows = [f"u{at % 7},x,Impression,{START + at * DAY // 2},{listed}" for at in range(300)]
    Path("log.csv").write_text("\n".join(["user,item,event,time,list_id", *rows]))
    Path("other.csv").write_text("\n".join(["user,item,event,time,list_id", *rows[1:]]))
    assert (recs.replay("log.csv").accepted, recs.replay("other.csv").accepted) == (300, 0)
    assert rows_of(recs.report()) == {None: (7, 300, 0, 0, 0)}
    assert len(recs.export("u1").trail) < 40 and recs.user("u1").items == []


def test_verify_notices_a_wrong_result_and_rebuild_mends_it(recs, redis_server):
    recs.ingest({"user": "amy", "item": "x", "type": "impression"})
    key = recs.namespace().home.keys.results
    for field in redis_server.client.hkeys(key):
        redis_server.client.hincrby(key, field, 5)
    assert {example.table for example in recs.verify().examples} == {"results"}
    recs.rebuild()
    assert recs.verify().ok and rows_of(recs.report()) == {None: (1, 1, 0, 0, 0)}


def test_currencies_are_never_added_together(store, recs):
    listed = recs.recommend().list
    bought = {"user": "amy", "item": "x", "type": "purchase", "list": listed}
    recs.ingest([bought | {"price": 0.1, "currency": "eur", "quantity": 3}, bought | {"price": "0.2"}])
    assert (recs.report().currency, recs.report().variants[0].revenue) == ("EUR", 0.5)
    recs.ingest(bought | {"price": 7, "currency": "USD"})
    (row,) = recs.report().variants
    assert (row.revenue, row.other_currencies) == (None, {"": 0.2, "EUR": 0.3, "USD": 7})
    (row,) = json.loads(run("report", "--json", **store, currency="eur").stdout)["variants"]
    assert (row["revenue"], row["other_currencies"]) == (0.5, {"USD": 7})


def test_an_unreadable_list_price_or_currency_is_counted_and_the_event_goes_in(recs):
    listed = recs.recommend().list
    odd = [
        {"list": listed[:-2]},
        {"list": ["x"]},
        {"price": "free"},
        {"price": -1},
        {"price": [1]},
        {"currency": "euros", "price": 2},
    ]
    receipt = recs.ingest(
        {"user": "amy", "item": at, "type": "purchase", "list": listed} | one for at, one in enumerate(odd)
    )
    assert (receipt.accepted, recs.stats().unreadable, len(recs.user("amy").items)) == (6, 6, 6)
    (row,) = recs.report().variants
    assert (row.purchases, row.revenue, row.other_currencies) == (4, 0, {"XXX": 2})


def test_an_order_file_gives_its_unit_price(recs):
    recs.ingest({"user": "amy", "item": "x", "type": "click", "time": "2026-05-01", "list": recs.recommend().list})
    Path("orders.csv").write_text(
        "CustomerID;SKU;OrderDate;Quantity;Price;Unit price\n"
        "amy;x;2026-05-02;3;7,50;2,50\namy;x;2026-05-20;-1;-2,50;2,50\n"
    )
    recs.replay("orders.csv")
    assert rows_of(recs.report()) == {None: (1, 0, 1, 1, 5)} and recs.stats().unreadable == 0


def test_a_store_that_declared_impression_keeps_its_meaning(open_new):
    with open_new(ratings={"types": {"impression": 1}}) as recs:
        recs.ingest({"user": "amy", "item": "x", "type": "impression"})
        assert recs.user("amy").items[0].rating == 4 and recs.stats().impressions == 0


def test_impressions_never_crowd_out_other_events(recs, monkeypatch):
    monkeypatch.setattr("stream_recs.write.screening.MAX_PROFILE_RECORDS", 50)
    recs.ingest({"user": "amy", "item": at, "type": "impression", "id": at} for at in range(60))
    receipt = recs.ingest({"user": "amy", "item": "x", "type": kind} for kind in ("impression", "purchase"))
    assert receipt.accepted == 1 and "recent impressions" in receipt.rejected[0].error


def run_experiment(recs, users, click_rates):
    chance = random.Random(0)
    events = []
    for user in range(users):
        listed = recs.recommend(f"u{user}", placement="home")
        shown = {"user": f"u{user}", "item": "x", "type": "impression", "list": listed.list}
        events += [shown, shown | {"type": "click"}] if chance.random() < click_rates[listed.variant] else [shown]
    recs.ingest(events)
    return events


def test_a_clear_winner_is_named_and_kept_when_a_variant_changes(store, recs):
    recs.put_placements({"name": "home", "variants": AB})
    run_experiment(recs, 300, {"a": 0.1, "b": 0.5})
    report = recs.report("home")
    low, high = report.experiment.variants[1].interval
    assert report.winner == "b" and 0 < low < 0.4 < high
    assert "b wins, with" in run("report", "home", **store).stdout

    recs.put_placements({"name": "home", "variants": AB, "options": {"variety": 0.1}})
    assert recs.report("home") == report
    recs.put_placements({"name": "home", "variants": AB | {"b": {"options": {"n": 6}}}})
    recs.ingest({"user": f"u{user}", "item": "y", "type": "click"} for user in range(300))
    after = recs.report("home")
    assert (after.winner, rows_of(after)) == (None, dict.fromkeys("ab", (0, 0, 0, 0, 0)))
    assert after.past_experiments[0].variants == report.experiment.variants and after.days == report.days
    recs.put_placements({"name": "home"})
    assert rows_of(recs.report("home"))[None][:2] == (300, 300)


def test_a_placement_made_again_does_not_take_over_the_deleted_ones_experiment(recs):
    recs.put_placements({"name": "home", "variants": AB})
    run_experiment(recs, 10, {"a": 1, "b": 1})
    recs.delete_placement("home")
    recs.put_placements({"name": "home", "variants": AB})
    assert [variant.users for variant in recs.report("home").experiment.variants] == [0, 0]


def test_naming_the_currency_only_at_times_does_not_narrow_an_interval(open_new):
    def judged(currencies):
        with open_new() as recs:
            recs.put_placements({"name": "home", "variants": AB, "goal": "revenue"})
            shown = run_experiment(recs, 80, {"a": 0, "b": 0})
            price = {"a": 500, "b": 5000}
            recs.ingest(
                {"user": user, "item": item, "type": "purchase", "currency": currency}
                | {"price": price[recs.recommend(user, placement="home").variant]}
                for user in (event["user"] for event in shown)
                for item, currency in enumerate(currencies)
            )
            return recs.report("home").experiment

    mixed, named = judged(["EUR", None]), judged(["EUR", "EUR"])
    assert mixed.variants == named.variants
    assert named.verdict == "b wins, with 10000 in revenue per user against 1000."


def test_taking_sales_from_elsewhere_does_not_win(recs):
    recs.put_placements({"name": "home", "variants": AB, "goal": "purchases"})
    events = run_experiment(recs, 300, {"a": 0, "b": 1})
    recs.ingest(
        {"user": event["user"], "item": "x", "type": "purchase"} for event in events if event["type"] == "impression"
    )
    report = recs.report("home")
    assert report.variants[0].purchases == 0 < report.variants[1].purchases and report.winner is None


def test_a_split_that_is_off_names_no_winner(recs):
    recs.put_placements({"name": "home", "variants": AB})
    lists = list_ids(recs, 1)
    recs.ingest(
        {"user": user, "item": "x", "type": "click" if user < 50 else "impression", "list": lists["ab"[user >= 50], 0]}
        for user in range(300)
    )
    report = recs.report("home")
    assert report.experiment.split_is_off and report.winner is None


def test_a_user_keeps_one_variant_by_the_shares_on_every_server(store, recs):
    recs.ingest({"user": "amy", "item": at, "type": "click"} for at in range(20))
    recs.put_placements(
        {"name": "home", "options": {"n": 3}, "variants": {"a": {"share": 3}, "b": {"options": {"n": 5}}}}
    )
    lists = [recs.recommend(user, placement="home") for user in range(200)]
    assert {(listed.variant, len(listed)) for listed in lists} == {("a", 3), ("b", 5)}
    assert 130 < sum(listed.variant == "a" for listed in lists) < 170
    assert recs.recommend(placement="home").variant is None
    guest = next(user for user, listed in enumerate(lists) if listed.variant != lists[0].variant)
    recs.merge(guest, 0)
    with Server(**store) as server:
        assert server.get("/v1/recommend", user=guest, placement="home")[1]["variant"] == lists[0].variant
        server.post(
            {"user": 0, "item": 1, "type": "purchase", "price": 2.5, "list": lists[0].list, "time": now() // SECOND}
        )
        status, report = server.get("/v1/report", placement="home")
        assert (status, sum(row["revenue"] for row in report["variants"]), report["winner"]) == (200, 2.5, None)
        metrics = server.request("GET", "/metrics")[1].decode()
        assert f'stream_recs_list_revenue{{currency="",placement="home",variant="{lists[0].variant}"}} 2.5' in metrics
    with pytest.raises(InputError, match="placement: 'hom' is unknown"):
        recs.report("hom")
