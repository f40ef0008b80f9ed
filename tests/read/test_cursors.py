import base64

import pytest

from stream_recs import InputError, Recommender
from tests.support.logs import rate, simulated, titled
from tests.support.processes import Server

PAGE = {"Authorization": "Bearer page"}


def names(listed):
    return [entry.item for entry in listed]


@pytest.fixture
def shop(recs):
    recs.ingest(simulated(600, users=30, items=50))
    recs.put_items(
        entry | {"attributes": {"brand": at % 4}, "family": at // 2 if at > 40 else None}
        for at, entry in enumerate(titled(60))
    )
    return recs


@pytest.mark.parametrize(
    "options",
    [
        {"user": "u1"},
        {"user": "u1", "offset": 7, "variety": 0.5, "where": "brand != 1"},
        {
            "strategy": "popular",
            "limit_per": {"brand": 1},
            "pin": [{"item": "i55", "position": 9}, {"item": "new", "position": 2}],
        },
        {"user": "u1", "candidates": [*(f"i{at}" for at in range(12)), "x", "y", "z"]},
        {"strategy": "similar", "item": "i3"},
    ],
    ids=str,
)
def test_while_the_data_stands_still_it_gives_the_pages_of_offset(shards, store, shop, options):
    page = shop.recommend(n=7, **options)
    offset = options.get("offset", 0)
    with Recommender.open(**store) as other:
        while page.next:
            offset += 7
            page = other.recommend(cursor=page.next)
            assert page.items and page == shop.recommend(n=7, **options | {"offset": offset})
    assert offset >= 14 and not shop.recommend(n=7, **options | {"offset": offset + 7}).items


def test_no_item_comes_twice_whatever_events_come_between(shop):
    page = shop.recommend("u1", n=5, include_seen=True)
    listed = names(page)
    while page.next:
        shop.ingest(rate(user, page[-1].item, 5) for user in ("u1", *range(len(listed))))
        page = shop.recommend("u1", cursor=page.next, n=5)
        listed += names(page)
    assert len(listed) == len(set(listed)) == 51


def test_it_goes_a_thousand_items_deep(recs):
    recs.put_items({"item": at} for at in range(1200))
    page = recs.recommend(n=500)
    assert len(page.next) < 3500 and recs.recommend(cursor=page.next).next is None


def test_it_hides_its_user_and_refuses_damage(shop, open_new):
    page = shop.recommend("amy@example.org", where="brand != 1")
    for token in (page.next, page.list):
        assert not any(word in base64.urlsafe_b64decode(token[1:] + "==") for word in (b"amy", b"brand"))
    for damaged in ("", "é", page.next[:-1], page.next + "A", page.next[:30] + "!" + page.next[30:], page.list):
        with pytest.raises(InputError, match="cursor: is damaged"):
            shop.recommend(cursor=damaged)
    with pytest.raises(InputError, match="another user"):
        shop.recommend("ben", cursor=page.next)
    with open_new() as other, pytest.raises(InputError, match="another store"):
        other.recommend(cursor=page.next)
    long = shop.recommend(exclude=list(range(1000)))
    with pytest.raises(InputError, match="exclude: is too large for a cursor to hold"):
        shop.recommend(cursor=long.next)


def test_a_browser_continues_only_its_own(shop, store):
    with Server(**store, api_key="all", browser_key="page") as server:
        first = server.get("/v1/similar", PAGE, item="i1", n=3)[1]
        second = server.get("/v1/similar", PAGE, cursor=first["next"])[1]
        assert [entry["item"] for entry in first["items"] + second["items"]] == names(shop.similar("i1", n=6))
        assert server.get("/v1/recommend", PAGE, cursor=shop.recommend("u1").next)[0] == 400
