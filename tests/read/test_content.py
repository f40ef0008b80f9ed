"""New items, and likeness by the catalogue. All events and titles are made up."""

import itertools
import random

import pytest

from stream_recs.store.views import content
from tests.read.test_auto import names
from tests.support.logs import START
from tests.support.processes import run, wait_until

KINDS = {"tea": ["teapot", "teacup", "strainer"], "garden": ["spade", "hose", "trowel"], "desk": ["lamp", "pen", "ink"]}
COLOURS = ["red", "blue", "green", "black", "white", "gold"]
CATALOGUE = [
    {"item": f"{kind}/{colour}-{thing}", "title": f"{colour} {thing}", "categories": [kind]}
    for kind, things in KINDS.items()
    for colour, thing in itertools.product(COLOURS, things)
]


@pytest.fixture
def shop(shards, recs):
    chance = random.Random(0)
    recs.put_items(CATALOGUE)
    recs.ingest(
        {"user": f"{kind}-{at}", "item": entry["item"], "type": "purchase", "time": START + at}
        for at, kind in itertools.product(range(60), KINDS)
        for entry in chance.sample([one for one in CATALOGUE if kind in one["categories"]], 6)
    )
    return recs


def test_a_new_item_is_in_the_right_lists_from_the_moment_it_is_put(shop):
    shop.recommend("tea-1")
    shop.put_items({"item": "new", "title": "Silver teapot", "categories": ["tea"]})
    for user in ("tea-1", "tea-2", "tea-3"):
        listed = shop.recommend(user, explain=True)
        (entry,) = (one for one in listed if one.item == "new")
        assert entry.explanation[0].item is None or entry.explanation[0].item.startswith("tea/")
        assert listed.items == sorted(listed, key=lambda one: (-one.score, one.item))
        pages = [shop.recommend(user, n=4, offset=at) for at in range(0, 60, 4)]
        assert [item for page in pages for item in names(page)] == names(shop.recommend(user, n=60))
    assert "new" not in names(shop.recommend("garden-1")) + names(shop.recommend("tea-1", category="garden"))
    assert all("teapot" in item for item in names(shop.similar("new", n=6)))


def test_a_users_own_product_under_a_new_code_is_not_promoted(shop):
    owned = shop.user("tea-1").items[0].item
    (entry,) = (one for one in CATALOGUE if one["item"] == owned)
    shop.put_items(entry | {"item": "twin"})
    lists = {f"tea-{at}": names(shop.recommend(f"tea-{at}")) for at in range(20)}
    owners = {user for user in lists if owned in names(shop.user(user).items)}
    assert {user for user, listed in lists.items() if "twin" in listed} == lists.keys() - owners


def test_new_candidates_go_by_their_content(shop):
    shop.put_items({"item": f"new {kind}", "title": f"grey {things[0]}"} for kind, things in KINDS.items())
    for kind in KINDS:
        listed = shop.recommend(f"{kind}-1", candidates=[f"new {one}" for one in KINDS], explain=True)
        assert listed[0].item == f"new {kind}" and listed[0].explanation[0].amount > 0


def test_a_site_with_a_catalogue_and_one_click(recs):
    recs.put_items(CATALOGUE)
    recs.ingest({"user": "first", "item": "garden/red-hose", "type": "click"})
    listed = recs.recommend("first", n=5, explain=True)
    assert all("hose" in item for item in names(listed))
    assert listed[0].explanation[0].text == "because you viewed red hose"


def test_similar_leans_on_content_where_support_is_thin(shop):
    shop.put_items({"item": "rare", "title": "Copper trowel", "categories": ["garden"]})
    shop.ingest(
        {"user": "one", "item": item, "type": "purchase"} for item in ("rare", "desk/red-ink", "tea/red-teacup")
    )
    assert all("trowel" in item for item in names(shop.similar("rare", n=6)))
    assert names(shop.similar("rare", by="also-bought")) != names(shop.similar("rare"))


@pytest.mark.parametrize(
    ("one", "alike", "unlike"),
    [
        ({"title": "緑茶の急須"}, {"title": "鉄の急須"}, {"title": "園芸用の手袋"}),
        ({"title": "CAFÉ noir"}, {"title": "cafe au lait"}, {"title": "thé vert"}),
        ({"description": "A waterproof tent"}, {"description": "Tent for two"}, {"description": "Gas stove"}),
        ({"data": {"brand": "Acme"}}, {"data": {"brand": "acme"}}, {"data": {"brand": "Zed"}}),
        ({"vector": [1, 0.1, 0]}, {"vector": [2, 0.3, 0]}, {"vector": [0, 0, 1]}),
    ],
)
def test_what_makes_items_alike(recs, one, alike, unlike):
    recs.put_items([{"item": "one", **one}, {"item": "z-alike", **alike}, {"item": "a-unlike", **unlike}])
    listed = recs.similar("one", by="content")
    assert (listed[0].item, listed[0].support) == ("z-alike", 0)


def test_bad_content_is_rejected_by_name(recs):
    entries = [{"vector": "1,2"}, {"vector": []}, {"vector": [float("nan")]}, {"description": ["x"]}]
    receipt = recs.put_items({"item": "x"} | entry for entry in entries)
    assert [one.error.partition(":")[0] for one in receipt.rejected] == ["vector"] * 3 + ["description"]


def test_from_a_file_and_through_a_backup(store, recs, open_new, tmp_path):
    rows = [
        "sku,name,description,embedding",
        'a,A,wool socks,"[1,0]"',
        "b,B,wool hat,",
        'c,C,pan,"[1,0.1]"',
        'd,D,,"[0,1]"',
    ]
    (tmp_path / "items.csv").write_text("\n".join(rows))
    assert run("items", "items.csv", **store).returncode == 0
    recs.backup("copy")
    with open_new() as restored:
        restored.restore("copy")
        assert set(names(restored.similar("a", by="content"))) == {"b", "c"}


def test_a_server_builds_a_large_catalogues_model_beside_its_queries(recs, monkeypatch):
    monkeypatch.setattr("stream_recs.store.views.view._LARGE_CATALOGUE", 10)
    monkeypatch.setattr(content, "_MANY_CHANGES", 10)
    recs._reader.most_facts = 1000
    recs.put_items(CATALOGUE)
    assert not recs.similar("tea/red-teapot", by="content")
    wait_until(lambda: recs.similar("tea/red-teapot", by="content"))
    recs.put_items({"item": "new", "title": "pink teapot"})
    assert "teapot" in recs.similar("new", by="content")[0].item
