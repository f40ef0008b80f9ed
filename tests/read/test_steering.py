"""Conditions, boosts, pins, caps, families and variety, against the plain list that they steer."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_recs import InputError, Recommender
from stream_recs.api.replies import SimilarItem
from stream_recs.read.strategies import SIMILARITIES, STRATEGIES
from tests.support.logs import rate, simulated, titled

HOWS = [*({"strategy": name} for name in STRATEGIES), *({"by": name} for name in SIMILARITIES)]
ATTRIBUTES = {
    f"i{at}": {"price": at, "margin": at % 5 / 10, "tags": [f"t{at % 2}", f"u{at % 7}"]}
    | ({"brand": f"b{at % 4}"} if at % 9 else {})
    for at in range(80)
}


def names(listed):
    return [entry.item for entry in listed]


@pytest.fixture(scope="module")
def shop(redis_server):
    """Twenty of its items have no events."""
    with Recommender.open(redis=redis_server.url, namespace="shop") as recs:
        recs.ingest(simulated(1500, users=30, items=60))
        recs.put_items(entry | {"attributes": ATTRIBUTES[entry["item"]]} for entry in titled(80))
        yield recs


@pytest.fixture(params=HOWS, ids=str)
def ask(request, shop):
    how = request.param

    def listed(**options):
        options = {"variety": 0, "n": 200} | how | options
        return shop.similar("i1", **options) if "by" in how else shop.recommend("u1", **options)

    return listed


def test_a_condition_keeps_the_best_items_that_pass(ask):
    whole = names(ask())
    wanted = [item for item in whole if ATTRIBUTES[item]["price"] > 10 and "t1" in ATTRIBUTES[item]["tags"]]
    assert wanted and names(ask(where="PRICE > :least and 't1' in tags", params={"least": 10}, n=3)) == wanted[:3]
    assert names(ask(where=f"item = '{whole[-1]}'", n=1)) == whole[-1:]


@pytest.mark.parametrize("by", [0.001, 0.5, 2, 1e9])
def test_a_boost_moves_items_one_way_and_reaches_the_last(ask, by):
    whole = names(ask())
    boosted = names(ask(boost={"where": "margin > 0.25", "by": by}))
    assert sorted(boosted) == sorted(whole)
    for item in (item for item in whole if ATTRIBUTES[item]["margin"] > 0.25):
        rise = whole.index(item) - boosted.index(item)
        assert rise >= 0 if by > 1 else rise <= 0
    assert names(ask(boost=[{"where": "margin > 0.25", "by": by}], n=3)) == boosted[:3]
    last = [entry.item for entry in ask() if not isinstance(entry, SimilarItem) or entry.score > 0][-1]
    assert names(ask(boost={"where": f"item = '{last}'", "by": 1e12}, n=1)) == [last]


def capped_pages(whole, size, caps, pins):
    """The reference: each page takes the best of what is left, for as long as its caps allow."""
    left = [item for item in whole if item not in pins.values()]
    for start in range(0, 5 * size, size):
        pinned = {position: item for position, item in pins.items() if start < position <= start + size}
        page = []

        def counts(items):
            values = ((name, ATTRIBUTES[item].get(name, [])) for item in items for name in caps)
            return Counter(
                (name, one) for name, value in values for one in ([value] if isinstance(value, str) else value)
            )

        for item in list(left):
            taken = counts([*page, *pinned.values()])
            if len(page) + len(pinned) < size and all(taken[key] < caps[key[0]] for key in counts([item])):
                page.append(item)
                left.remove(item)
        for position, item in sorted(pinned.items()):
            page.insert(position - 1 - start, item)
        yield page


@settings(max_examples=40)
@given(
    st.sampled_from(["auto", "popular", "slope-one"]),
    st.integers(1, 12),
    st.dictionaries(st.sampled_from(["brand", "tags"]), st.integers(1, 3)),
    st.lists(st.integers(1, 20), unique=True, max_size=3),
)
def test_pages_with_caps_and_pins(shop, strategy, size, caps, positions):
    options = {"strategy": strategy, "variety": 0}
    pins = dict(zip(positions, ["i70", "i71", "i72"], strict=False))
    whole = names(shop.recommend(**options, items=["i2"], n=200))
    options |= {"limit_per": caps, "pin": [{"item": item, "position": position} for position, item in pins.items()]}
    for number, expected in enumerate(capped_pages(whole, size, caps, pins)):
        page = shop.recommend(**options, items=["i2"], n=size, offset=number * size)
        assert names(page) == expected
        assert [entry.score for entry in page] == sorted((entry.score for entry in page), reverse=True)


def test_a_pin_obeys_the_filters_and_is_explained(ask):
    whole = names(ask())
    pinned = ask(
        pin=[{"item": whole[-1], "position": 1}, {"item": "i79", "position": 3}], explain=True, where="price < 79"
    )
    assert names(pinned) == [item for item in [whole[-1], *whole[:-1]] if item != "i79"]
    assert whole[-1] == "i79" or pinned[0].explanation[-1].text == "pinned"


def test_pins_among_candidates_and_unknown_items(shop):
    pin = [{"item": "unheard of", "position": 1}, {"item": "i5", "position": 2}]
    assert names(shop.recommend(pin=pin, n=2)) == ["unheard of", "i5"]
    assert names(shop.recommend(pin=pin, candidates=["i4", "i5", "z"])) == ["i4", "i5", "z"]
    assert names(shop.recommend(candidates=["y", "z", "i4"], where="item != 'y' and not 'x' in categories")) == [
        "i4",
        "z",
    ]
    assert names(shop.recommend(candidates=["z", "i4"], where="price < 10")) == ["i4"]


def test_explanations_name_boosts_and_caps(shop):
    listed = shop.recommend(
        "u1", boost={"where": "brand = 'b1'", "by": 1e6}, limit_per={"brand": 2}, explain=True, variety=0
    )
    texts = [[reason.text for reason in entry.explanation] for entry in listed]
    assert "boosted by 1e+06 where brand = 'b1'" in texts[0] and "moved up by the limit per brand" in texts[2]


def test_attributes_appear_only_when_asked_for(ask):
    assert ask()[0].attributes is None
    entry = ask(fields="price,tags")[0]
    assert entry.attributes == {name: ATTRIBUTES[entry.item][name] for name in ("price", "tags")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"where": "price < 5 and prize > 1"},
            "where: no item has 'prize'; the nearest name is price, at character 15",
        ),
        ({"where": 'brand = "acme"'}, "a text takes single quotes"),
        ({"where": "brand < 5"}, "which is not a number, at character 1"),
        ({"where": "price < :most"}, "params: has no value for :most"),
        ({"where": "price < :most", "params": {"most": "cheap"}}, "params: :most must be a number"),
        ({"where": "price < :most", "params": {"most": {"a": 1}}}, "params: .* must be a finite number"),
        ({"where": "price > source.price"}, "item: is missing"),
        ({"boost": {"where": "colour = 'red'", "by": 2}}, "boost: no item has 'colour'"),
        ({"boost": {"where": "price > 1", "by": 0}}, r"boost\[0\].by"),
        ({"boost": {"where": "price > 1", "factor": 2}}, "must be an object with where and by"),
        ({"boost": "price > 1"}, "is not JSON"),
        ({"pin": [{"item": "a", "position": 1}, {"item": "b", "position": 1}]}, "pin: two have the same position"),
        ({"limit_per": {"brnd": 1}}, "limit_per: no item has 'brnd'; the nearest name is brand"),
        ({"limit_per": {"brand": 0}}, "limit_per"),
        ({"fields": ["colour"]}, "fields: no item has 'colour'"),
        ({"variety": 2}, "variety"),
        ({"counting": "purchase"}, "counting: has no meaning for the strategy auto"),
        ({"strategy": "popular", "counting": "theft"}, "counting: 'theft' is unknown"),
        ({"strategy": "popular", "within": "7d"}, "within: needs `counting`"),
        ({"strategy": "popular", "counting": "purchase", "within": "91d"}, "longer than 90 days"),
    ],
    ids=str,
)
def test_a_bad_option_is_refused_with_its_cause(shop, options, message):
    with pytest.raises(InputError, match=message):
        shop.recommend("u1", **options)


def test_source_is_the_item_or_the_last_of_the_cart(shop):
    dearer = {"where": "price > source.price and brand = source.brand", "n": 100}
    expected = {"i58", "i62", "i66", "i70", "i74", "i78"}
    assert set(names(shop.recommend(items=["i1", "i50"], **dearer))) == expected
    assert set(names(shop.similar("i50", **dearer))) <= expected and names(shop.similar("i50", **dearer))
    assert names(shop.similar("unheard of", **dearer)) == []


def test_a_family_is_one_product(shards, recs):
    fans = {"shirt-m": 5, "shirt-s": 5, "shirt-l": 4, "cap-red": 3, "cap-blue": 2, "belt": 1}
    recs.ingest(rate(user, item, 5) for item, count in fans.items() for user in range(count))
    recs.ingest({"user": "amy", "item": "shirt-l", "type": "purchase"})
    recs.put_items({"item": item, "family": item.split("-")[0] if "-" in item else None} for item in reversed(fans))

    def popular(*user, **options):
        return names(recs.recommend(*user, strategy="popular", **options))

    assert popular() == ["shirt-l", "cap-red", "belt"]
    assert popular(n=1, offset=1) == ["cap-red"]
    assert popular(exclude="shirt-l") == ["shirt-m", "cap-red", "belt"]
    assert popular("amy") == names(recs.recommend("amy")) == ["cap-red", "belt"]
    assert popular(limit_per={"family": 2}) == ["shirt-l", "shirt-m", "cap-red", "cap-blue", "belt"]
    assert popular(candidates=["shirt-s", "shirt-m"]) == ["shirt-m", "shirt-s"]
    assert popular(pin={"item": "cap-blue", "position": 1}) == ["cap-blue", "shirt-l", "belt"]
    assert names(recs.similar("shirt-m")) == ["cap-red", "belt"]
    assert names(recs.recommend("amy", strategy="again")) == ["shirt-l"]


@pytest.mark.parametrize("has_titles", [True, False], ids=["by content", "by behaviour"])
def test_variety_lets_near_alikes_give_way_whatever_their_scores(recs, has_titles):
    others = ["teapot", "clock", "lantern", "doormat"]
    bags = [f"lunch bag {colour}" for colour in "red blue green pink black white grey gold teal rose".split()]  # noqa: SIM905
    recs.ingest(rate(user, bag, 5) for user in range(60) for bag in bags)
    recs.ingest(rate(f"fan of {item}", item, 5) for item in others)
    if has_titles:
        recs.put_items({"item": item, "title": item} for item in [*bags, *others])

    def bags_in(**options):
        return sum(item in bags for item in names(recs.recommend(strategy="popular", n=5, **options)))

    assert [bags_in(), bags_in(variety=0), bags_in(variety=1)] == [5, 5, 1]
    whole = recs.recommend(strategy="popular", variety=0.5, n=20, explain=True)
    pages = [recs.recommend(strategy="popular", variety=0.5, n=3, offset=start) for start in range(0, 15, 3)]
    assert [item for page in pages for item in names(page)] == names(whole)
    assert sorted(whole, key=lambda entry: (-entry.score, entry.item)) == whole.items
    assert any(reason.text == "moved up for variety" for entry in whole for reason in entry.explanation)


def test_similar_with_a_user_leans_to_their_taste_and_leaves_out_purchases(recs):
    for genre in ("jazz", "rock"):
        recs.ingest(rate(f"{genre}-{at}", item, 5) for at in range(5) for item in ("hit", f"{genre}-a"))
        recs.ingest(rate(f"{genre}-{at}", item, 5) for at in range(5, 12) for item in (f"{genre}-a", f"{genre}-b"))
        recs.ingest({"user": f"{genre} fan", "item": f"{genre}-b", "type": "click"})
    assert names(recs.similar("hit")) == names(recs.similar("hit", user="jazz fan")) == ["jazz-a", "rock-a"]
    assert names(recs.similar("hit", user="rock fan")) == ["rock-a", "jazz-a"]
    recs.ingest({"user": "rock fan", "item": "rock-a", "type": "click"})
    assert "rock-a" in names(recs.similar("hit", user="rock fan"))
    recs.ingest({"user": "rock fan", "item": "rock-a", "type": "purchase"})
    assert names(recs.similar("hit", user="rock fan")) == names(recs.similar("hit", items=["rock-a"])) == ["jazz-a"]


@pytest.mark.parametrize(
    "options", [{}, {"limit_per": {"brand": 1}, "n": 4}, {"pin": {"item": "i70", "position": 2}}], ids=str
)
def test_why_gives_the_rank_that_the_pages_do(shop, options):
    size = options.get("n", 10)
    for start in range(0, 3 * size, size):
        for index, entry in enumerate(shop.recommend("u1", offset=start, **options)):
            assert shop.why("u1", about=entry.item, **options).rank == start + index + 1


def test_why_names_the_rule(recs):
    recs.ingest([rate("amy", "seen", 5), *(rate("ben", item, 5) for item in ("seen", "a", "b", "sibling"))])
    entries = {
        "a": {"family": "f", "attributes": {"price": 5}},
        "b": {"family": "f"},
        "seen": {"family": "g"},
        "sibling": {"family": "g"},
        "off": {"available": False},
        "out": {"attributes": {"stock": "0"}},
        "soon": {"published": "2999-01-01"},
        "old": {"expires": "2001-01-01"},
        "cold": {},
    }
    recs.put_items({"item": item} | fields for item, fields in entries.items())
    recs.delete_items("gone")
    rules = {item: recs.why("amy", about=item).rule for item in [*entries, "gone", "nonesuch"]}
    assert list(rules.values()) == [
        None,
        "family",
        "seen",
        "seen",
        "available",
        "stock",
        "published",
        "expires",
        None,
        "deleted",
        "unknown",
    ]
    assert recs.why("amy", about="a", where="price > 9").text == "It does not pass where: price > 9"
    assert recs.why("amy", about="a", category="x").rule == "category"
    assert recs.why("amy", about="cold", strategy="slope-one").rule == "strategy"
    assert recs.why("amy", about="a", strategy="slope-one", min_support=5).rule == "min_support"
    assert recs.why(about="a", strategy="similar", item="b").rule == "source"
