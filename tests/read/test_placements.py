import json
from pathlib import Path

import pytest

from stream_recs import InputError, Recommender
from tests.support.processes import Server, run

PAGE = {"Authorization": "Bearer page"}
KEY = {"Authorization": "Bearer all"}
PRICES = {"a": 10, "b": 20, "c": 30, "d": 40}


def names(listed):
    return [entry.item for entry in listed]


@pytest.fixture
def shop(recs):
    """From the most bought to the least: a, b, c, d."""
    recs.ingest(
        {"user": user, "item": item, "type": "purchase"} for at, item in enumerate(PRICES) for user in range(77 - at)
    )
    recs.put_items(
        {"item": item, "attributes": {"price": price, "margin": price / 100}} for item, price in PRICES.items()
    )
    return recs


def test_a_request_adds_its_condition_and_its_other_options_win(shards, shop, store):
    options = {"strategy": "popular", "n": 2, "where": "price > :least or price < 0", "params": {"least": 10}}
    with Recommender.open(**store, recommend={"n": 1, "exclude": "z"}) as other:
        shop.put_placements({"name": "home", "options": options})
        assert (other.recommend(placement="home").strategy, names(other.recommend(placement="home"))) == (
            "popular",
            ["b", "c"],
        )
        assert names(other.recommend(placement="home", where="price != :no", params={"no": 20}, n=9)) == ["c", "d"]
        assert names(other.recommend(placement="home", params={"least": 30})) == ["d"]
        assert other.why(placement="home", about="a", where="price > 0").rule == "placement"
        shop.put_placements({"name": "home", "options": {"strategy": "popular"}})
        assert names(other.recommend(placement="home")) == ["a"]
        assert shop.delete_placement("home") and not shop.delete_placement("home")
        with pytest.raises(InputError, match="placement: 'home' is unknown"):
            other.recommend(placement="home")


def test_one_can_ask_for_similar_items(shop):
    dearer = {"where": "price > source.price"}
    shop.put_placements(
        [
            {"name": "plain", "options": dearer},
            {"name": "upsell", "options": dearer | {"by": "also-bought"}},
            {"name": "hits", "options": {"strategy": "popular"}},
        ]
    )
    assert set(names(shop.similar("b", placement="plain"))) == {"c", "d"}
    expected = names(shop.similar("b", by="also-bought", **dearer))
    assert (
        names(shop.similar("b", placement="upsell")) == names(shop.recommend(item="b", placement="upsell")) == expected
    )
    with pytest.raises(InputError, match="does not ask for similar items"):
        shop.similar("b", placement="hits")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "prize < 5"}, "placement bad: where: no item has 'prize'; the nearest name is price"),
        ({"where": "price <"}, "not finished"),
        ({"where": "price < 'cheap'"}, "'cheap' is not a number"),
        ({"strategy": "best"}, "strategy: 'best' is unknown"),
        ({"k": 5}, "k: has no meaning"),
        ({"seen_types": "theft"}, "seen_types"),
        ({"user": "amy"}, "belongs in the request"),
        ({"colour": "red"}, "'colour' is unknown"),
    ],
    ids=str,
)
def test_one_bad_placement_saves_none(shop, options, message):
    with pytest.raises(InputError, match=message):
        shop.put_placements([{"name": "good"}, {"name": "bad", "options": options}])
    assert shop.placements().placements == []


def test_a_later_change_of_the_catalogue_is_a_warning_and_not_an_outage(shop):
    shop.put_placements({"name": "home", "options": {"where": "price < 25", "fields": "margin"}})
    shop.put_items({"item": item, "attributes": {"margin": None}} for item in PRICES)
    shop.put_items({"item": "a", "attributes": {"price": "on request"}})
    assert names(shop.recommend(placement="home")) == ["b"]
    assert shop.placements().warnings[0].startswith("placement home: fields: no item has 'margin'")
    with pytest.raises(InputError, match="the item 'a' has 'on request' here, which is not a number"):
        shop.recommend(where="price < 25")


def test_a_browser_learns_no_condition_attribute_or_count_of_buyers(shop, store):
    options = {
        "strategy": "popular",
        "counting": "purchase",
        "where": "margin > 0.15 and price < :most",
        "boost": [{"where": "margin > 0.25", "by": 2}],
        "limit_per": {"margin": 1},
    }
    with Server(**store, api_key="all", browser_key="page") as server:
        assert server.call("PUT", "/v1/placements", {"name": "home", "options": options}, KEY) == (200, {"ok": True})
        assert server.get("/v1/placements", KEY)[1] == {"placements": [{"name": "home", "options": options}]}
        asked = {"placement": "home", "explain": True}
        replies = [
            server.get("/v1/recommend", PAGE, **asked, params=params)
            for params in ('{"most": 35}', '{"most": "x"}', "{}")
        ]
        replies.append(server.get("/v1/similar", PAGE, item="a", by="also-bought", explain=True))
        assert [status for status, _ in replies] == [200, 400, 400, 200]
        assert [(entry["item"], entry["score"]) for entry in replies[0][1]["items"]] == [("c", 1), ("b", 0.5)]
        assert not any(secret in str(replies) for secret in ("margin", "price", "75", "76", "150"))
        assert server.get("/v1/recommend", KEY, **asked, params='{"most": 35}')[1]["items"][0]["score"] == 150
        for name in ("where", "boost", "pin", "limit_per", "fields", "counting", "within"):
            assert server.get("/v1/recommend", PAGE, **{name: "price"})[0] == 403
            assert server.call("POST", "/v1/similar", {"item": "a", name: "price"}, PAGE)[0] == 403
        assert server.get("/v1/similar", PAGE, item="a", by="also-bought", min_support=76)[0] == 400
        assert server.get("/v1/recommend", PAGE, placement="other") == (400, {"error": "placement: 'other' is unknown"})


def test_a_costly_placement_is_answered_too(shop, store):
    shop.put_placements({"name": "people", "options": {"strategy": "user-user", "similarity": "cosine"}})
    with Server(**store) as server:
        assert server.get("/v1/recommend", user=76, placement="people")[1]["items"][0]["item"] == "b"
        assert len(server.children()) == 2  # the writer, and the process for costly calls


def test_a_file_under_version_control_and_backups(shop, store, open_new):
    Path("placements.toml").write_text('[home.options]\nwhere = "price < 25"\n\n[cart.options]\nn = 1\n')
    shop.put_placements([{"name": "old"}, {"name": "cart", "options": {"n": 1}}])
    assert run("placements", "placements.toml", "--sync", "--dry-run", **store).stdout.split()[:6] == [
        "cart",
        "unchanged",
        "home",
        "added",
        "old",
        "deleted",
    ]
    assert [one.name for one in shop.placements().placements] == ["cart", "old"]
    assert run("placements", "placements.toml", "--sync", **store).returncode == 0
    saved = shop.placements()
    assert [one.name for one in saved.placements] == ["cart", "home"]

    Path("copy.json").write_text(run("placements", "--json", **store).stdout)
    assert set(json.loads(run("placements", "copy.json", "--json", **store).stdout)["placements"].values()) == {
        "unchanged"
    }
    shop.delete_items("a")
    shop.backup("copy.zip")
    with open_new() as restored:
        restored.restore("copy.zip")
        assert restored.placements() == saved and restored.items(list(PRICES)) == shop.items(list(PRICES))
        assert names(restored.recommend(placement="home")) == ["b"]


def test_a_variant_of_similar_items_may_have_another_strategy(shop):
    variants = {"alike": {}, "best": {"options": {"strategy": "popular"}}}
    shop.put_placements({"name": "page", "options": {"by": "auto"}, "variants": variants})
    lists = {
        listed.variant: names(listed)
        for listed in (shop.similar("b", user=f"u{at}", placement="page") for at in range(20))
    }
    assert lists["best"] == ["a", "c", "d"] == sorted(lists["alike"])


def test_a_placements_candidates_are_all_listed(shop):
    shop.put_placements({"name": "picks", "options": {"candidates": list(range(30))}})
    assert (len(shop.recommend(placement="picks").items), len(shop.recommend(placement="picks", n=3).items)) == (30, 3)
