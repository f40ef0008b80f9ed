"""Attributes from files, `--sync`, and reading entries back."""

import json
from pathlib import Path

import pytest

from stream_recs import Recommender
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import LogError
from stream_recs.files.catalogue.reader import read_catalogue
from stream_recs.files.logs.watcher import Watcher
from tests.support.logs import rate
from tests.support.processes import run


def entries_in(content, name="items.csv", **options):
    Path(name).write_text(content)
    return dict(read_catalogue([Path(name)], CatalogueOptions(**options), Watcher()).entries)


def test_each_column_is_typed_and_the_command_says_how():
    Path("items.csv").write_text(
        "sku;name;Item group ID;Price;stock;zip;organic;sizes;colour;age;CustomerID\n"
        "1;Tent;t;1.299,50;3;01067;Yes;S|M;red;3;amy\n"
        "2;Pegs;;4,5;N/A;10115;no;L;None;;ben\n"
    )
    done = run("items", "items.csv", "--dry-run")
    first, second = map(json.loads, done.stdout.splitlines()[:2])
    assert (first["family"], first["attributes"]) == (
        "t",
        {"Price": 1299.5, "stock": 3, "zip": "01067", "organic": True, "sizes": ["S", "M"], "colour": "red", "age_": 3},
    )
    assert second["attributes"] == {
        "Price": 4.5,
        "stock": None,
        "zip": "10115",
        "organic": False,
        "sizes": ["L"],
        "colour": "None",
    }
    assert "Price (number), stock (number), zip (text), organic (true or false), sizes (list)" in done.stderr
    assert "not used: CustomerID" in done.stderr and not Path(".stream-recs").exists()


def test_a_number_that_could_be_read_in_two_ways_is_refused():
    with pytest.raises(LogError, match="--decimal"):
        entries_in("item;price\na;1,200\n")
    assert entries_in("item;price\na;1,200\n", ignore=("price",)) == {"a": {}}


def test_json_keeps_its_own_types():
    rows = [{"id": "a", "price": 5, "attributes": {"own": True}, "maker": {"name": "x"}}, {"id": "a", "tags2": ["x"]}]
    assert entries_in(json.dumps(rows), "items.json") == {
        "a": {"attributes": {"own": True, "price": 5, "tags2": ["x"]}}
    }


def test_sync_drops_what_the_file_lacks_and_brings_it_back(store, recs):
    def listed_after(content, *flags):
        Path("items.csv").write_text(content)
        status = run("items", "items.csv", "--sync", *flags, **store).returncode
        return status, "".join(sorted(entry.item for entry in recs.recommend()))

    recs.ingest(rate("amy", "e", 5))
    recs.put_items([{"item": "a"}, {"item": "b"}, {"item": "c"}, {"item": "d", "available": False}])
    assert listed_after("item,expires\na,\n") == (2, "abce")
    assert listed_after("item,expires\na,\n", "--dry-run") == (0, "abce")
    assert listed_after("item,expires\na,\nb,\nc,never\nd,\n") == (3, "abc")
    assert listed_after("item,expires\na,\n", "--yes") == (0, "a")
    assert listed_after("item,expires\na,\nb,\nd,\ne,\n") == (0, "abe")


def test_attributes_merge_by_key_and_keep_their_values(recs):
    odd = {'a":, /}': "x\t:\n,{\0", "exact": 0.1 + 0.2, "none": [], "big": 10**20}
    recs.put_items({"item": "a", "attributes": odd | {"Price": 1, "gone": True}})
    recs.put_items({"item": "a", "attributes": {"price": 2, "gone": None}})
    assert recs.items("a")[0].attributes == odd | {"price": 2, "big": str(10**20)}
    recs.put_items({"item": "a", "attributes": None})
    assert recs.items("a")[0].attributes is None


@pytest.mark.parametrize(
    "bad", [5, {"age": 3}, {"a": {"b": 1}}, {"a": float("inf")}, {"a": 1, "A": 2}, {"": 1}, {"a": "x" * 2001}]
)
def test_bad_attributes_are_rejected(recs, bad):
    assert recs.put_items({"item": "a", "attributes": bad}).rejected[0].error.startswith("attributes: ")


def test_stock_and_deletion_show_in_the_next_list_of_another_process(shards, store, recs):
    recs.ingest(rate("amy", item, 5) for item in "ab")
    with Recommender.open(**store) as other:
        for stock, expected in ((0, ["b"]), (3, ["a", "b"]), ("-1", ["b"]), (None, ["a", "b"])):
            other.put_items({"item": "a", "attributes": {"stock": stock}})
            assert [entry.item for entry in recs.recommend()] == expected
        other.put_items({"item": "a", "title": "A"})
        assert other.delete_items("a") and not other.items("a").items
        recs.ingest(rate("ben", "a", 5))
        assert [entry.item for entry in recs.recommend(candidates=["a", "b"])] == ["b"]
        other.put_items({"item": "a"})
        assert (recs.recommend()[0].item, recs.recommend()[0].title) == ("a", None)


def test_two_categories_in_one_unless_one_has_that_name(recs):
    recs.put_items(
        [{"item": "a", "categories": "x"}, {"item": "b", "categories": "y"}, {"item": "c", "categories": "x, z"}]
    )
    assert [[entry.item for entry in recs.recommend(category=name)] for name in ("x,y", "x, z", "q")] == [
        ["a", "b"],
        ["c"],
        [],
    ]
