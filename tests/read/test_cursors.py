import base64

import numpy as np
import pandas as pd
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
    with pytest.raises(InputError, match="exclude: is more than a cursor can hold"):
        shop.recommend(cursor=long.next)


def test_a_browser_continues_only_its_own(shop, store):
    with Server(**store, api_key="all", browser_key="page") as server:
        first = server.get("/v1/similar", PAGE, item="i1", n=3)[1]
        second = server.get("/v1/similar", PAGE, cursor=first["next"])[1]
        assert [entry["item"] for entry in first["items"] + second["items"]] == names(shop.similar("i1", n=6))
        assert server.get("/v1/recommend", PAGE, cursor=shop.recommend("u1").next)[0] == 400


@pytest.mark.parametrize(
    "odd", [{"item": np.int64(3)}, {"item": 10**20}, {"time": pd.Timestamp("2024-01-01")}], ids=str
)
def test_a_visit_that_a_cursor_cannot_hold_is_asked_for_again(shop, odd):
    events = [{"item": "i3", "type": "click"} | odd]
    first = shop.recommend(events=events)
    with pytest.raises(InputError, match="events: is more than a cursor can hold"):
        shop.recommend(cursor=first.next)
    assert names(first) + names(shop.recommend(events=events, cursor=first.next)) == names(
        shop.recommend(events=events, n=20)
    )


def test_a_cursor_goes_on_in_the_call_that_made_it(shop):
    shop.put_placements({"name": "best", "options": {"strategy": "popular"}})
    recommended = shop.recommend(placement="best", strategy="similar", item="i3")
    similar = shop.similar("i3")
    assert names(shop.recommend(cursor=recommended.next)) == names(shop.similar(cursor=similar.next))
    with pytest.raises(InputError, match="cursor: was made by `recommend`"):
        shop.similar(cursor=recommended.next)
    with pytest.raises(InputError, match="cursor: was made by `similar`"):
        shop.recommend(cursor=similar.next)


def test_why_counts_the_earlier_pages(shop):
    first = shop.recommend(strategy="popular", n=3)
    second = shop.recommend(cursor=first.next)
    assert shop.why(cursor=first.next, about=names(first)[0]).rule == "cursor"
    assert shop.why(cursor=first.next, about=names(second)[0]).rank == 4
    assert shop.why(about="new", pin=[{"item": "new", "position": 5000}], limit_per={"brand": 1}).rule == "limit_per"
