import json

import pytest

from stream_recs import Recommender
from stream_recs.api.times import SECOND, now
from stream_recs.read.strategies import SIMILARITIES, STRATEGIES
from tests.support.logs import START, dataset, rate, simulated, titled
from tests.support.processes import RedisServer, Server, run

DAY = 86_400


def names(listed):
    return [entry.item for entry in listed]


@pytest.mark.parametrize(
    "how", [*({"strategy": name} for name in STRATEGIES), *({"by": name} for name in SIMILARITIES)], ids=str
)
def test_rules_apply_to_every_list_before_the_cut_and_on_every_server(store, recs, how):
    def ask(**options):
        return names(recs.similar("i1", **how, **options) if "by" in how else recs.recommend("u1", **how, **options))

    recs.ingest(simulated(1500, users=20, items=60))
    recs.put_items(titled(60))
    whole, today = ask(n=100), now() // SECOND
    with Recommender.open(**store) as other:
        hidden = [{"available": False}, {"published": today + DAY}, {"expires": today - 1}]
        other.put_items({"item": item} | rule for item, rule in zip(whole, hidden, strict=False))
        assert ask(n=3) == whole[3:6]
        other.put_items([{"item": whole[0], "categories": ["Rare"]}, {"item": whole[-1], "categories": ["x", "Rare"]}])
        assert ask(n=1, category=["rare", "unknown"]) == whole[-1:]
        other.put_items([{"item": whole[0], "available": True}, {"item": whole[-1], "categories": None}])
        assert ask(category="Rare") == whole[:1]
        other.put_items({"item": whole[4], "published": today - DAY})
        assert ask(max_age="3d") == [whole[4]]


def test_age_goes_by_the_first_events_in_any_order(shards, recs):
    recs.ingest(rate(user, item, 4) for user in range(9) for item in ("old", "new"))
    assert names(recs.recommend(max_age="1h")) == ["new", "old"]
    recs.ingest(rate(user, "old", 4, time=START) for user in ("late", "later"))
    assert names(recs.recommend(max_age="1h")) == ["new"]


def test_items_with_no_events_fill_the_page_and_candidates_obey_the_rules(shards, recs):
    recs.ingest([rate("amy", "a", 5), rate("ben", "a", 5), rate("ben", "b", 5)])
    recs.put_items(
        [{"item": "c", "categories": "rare"}, {"item": "d", "categories": ["rare"]}, {"item": "e", "available": "no"}]
    )
    assert names(recs.recommend("amy")) == ["b", "c", "d"]
    assert names(recs.recommend("amy", category="rare")) == ["c", "d"]
    assert names(recs.recommend("amy", candidates=["unknown", "e", "c", "b"])) == ["b", "c", "unknown"]
    assert names(recs.recommend("amy", candidates=["unknown", "c", "b"], category="rare")) == ["c"]


def test_a_given_field_replaces_and_the_others_stay(store, recs):
    recs.ingest([rate("amy", "a", 5), rate("ben", "a", 5), rate("ben", "b", 5)])
    with Server(**store) as server:
        entries = [
            {"item": "b", "title": "Old", "data": {"price": 9.5}},
            {"item": "a", "title": "Ä <b>"},
            {"title": "x"},
        ]
        assert server.call("PUT", "/v1/items", entries) == (
            200,
            {"accepted": 2, "rejected": [{"index": 2, "error": "item: is missing"}]},
        )
        server.call("PUT", "/v1/items", {"item": "b", "title": "New"})
        (entry,) = server.get("/v1/recommend", user="amy", explain=True)[1]["items"]
        assert (entry["title"], entry["data"], entry["explanation"][0]["text"]) == (
            "New",
            {"price": 9.5},
            "because you rated Ä <b>",
        )
        assert server.get("/v1/similar", item="a")[1]["items"][0]["title"] == "New"
        assert server.get("/v1/items", search="ä B")[1]["items"] == [{"item": "a", "users": 2, "title": "Ä <b>"}]
        assert server.call("PUT", "/v1/items", [{"item": "b", "expires": "soon"}])[0] == 422


@pytest.mark.parametrize(
    "bad",
    [
        {"title": ["x"]},
        {"title": "\ud800"},
        {"categories": [""]},
        {"available": "maybe"},
        {"published": 1e30},
        {"data": 5},
        {"data": {"x": "y" * 5000}},
    ],
)
def test_a_bad_field_is_rejected_by_name(recs, bad):
    assert recs.put_items({"item": "a"} | bad).rejected[0].error.startswith(f"{next(iter(bad))}: ")


def test_an_entry_of_only_unknown_fields_is_a_mistake(recs):
    receipt = recs.put_items([{"item": "a", "in_stock": False}, {"item": "b", "title": "B", "colour": "red"}])
    assert (receipt.accepted, receipt.rejected[0].error[:28]) == (1, "field: 'in_stock' is unknown")


def test_a_copy_notices_a_store_that_was_turned_back(tmp_path):
    with RedisServer(tmp_path) as server, Recommender.open(redis=server.url) as recs:
        recs.put_items({"item": item} for item in "abc")
        server.client.save()
        recs.put_items({"item": "a", "available": False})
        assert names(recs.recommend()) == ["b", "c"]
        server.kill()
        server.start()
        recs.put_items({"item": item, "available": False} for item in "bc")
        assert names(recs.recommend()) == ["a"]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (
            "Stock list\nSKU;Name;Category;In stock;Published;Price\n"
            "007;Tent;out|camp;12;01.02.2020;9\n8;Pegs;;no;25.02.2020;1\n",
            ["--keep", "Price"],
        ),
        ('[{"item":"007","title":"Tent","categories":["camp"],"data":{"Price":"9"}},{"item":8,"available":false}]', []),
        (
            "007|Tent|0|1|9|1\n8|Pegs|1|0|1|0\n",
            [
                "--item",
                "1",
                "--title",
                "2",
                "--categories",
                "3-4",
                "--category-names",
                "out,camp",
                "--keep",
                "5",
                "--available",
                "6",
            ],
        ),
    ],
)
def test_catalogue_files(store, recs, tmp_path, content, flags):
    (tmp_path / "items").write_text(content)
    done = run("items", "items", *flags, "--json", **store)
    assert (done.returncode, json.loads(done.stdout)) == (0, {"accepted": 2, "rejected": 0}), done.stderr
    (entry,) = recs.recommend()
    assert (entry.item, entry.title, list(entry.data.values())) == ("007", "Tent", ["9"])
    assert names(recs.recommend(category="camp")) == ["007"]


def test_bad_rows_of_a_catalogue_file_are_shown(store, tmp_path):
    (tmp_path / "items.csv").write_text("item,available\na,yes\nb,perhaps\n")
    done = run("items", "items.csv", **store)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        3,
        "items.csv, line 3: available: 'perhaps' must be true or false",
    )


@pytest.mark.slow
def test_real_catalogues(store, recs):
    assert "--encoding" in run("items", films := dataset("raw/ml-100k/u.item"), **store).stderr
    flags = ["--encoding", "latin-1", "--item", 1, "--title", 2, "--published", 3, "--categories", "6-24"]
    assert run("items", films, *flags, **store).stdout == "1,682 accepted, 0 rejected\n"
    assert recs.recommend(candidates=[50])[0].title == "Star Wars (1977)"
    assert run("items", dataset("raw/online-retail.csv.gz"), **store).stdout == "4,070 accepted, 0 rejected\n"
    assert "CAKESTAND" in recs.recommend(candidates=[22423])[0].title
