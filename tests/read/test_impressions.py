"""What `auto` learns from what was shown."""

import pytest

from tests.read import test_content
from tests.support.logs import START

shop = test_content.shop
HOUR = 3600
DAY = 24 * HOUR


def names(listed):
    return [entry.item for entry in listed]


def show(recs, user, items, time, listed=None):
    recs.ingest({"user": user, "item": item, "type": "impression", "time": time, "list": listed} for item in items)


@pytest.mark.parametrize("user", ["tea-1", "a newcomer"])
def test_what_a_user_passes_over_sinks_for_them_and_recovers(shop, user):
    first = shop.recommend(user)[0].item
    for_others = shop.why("another newcomer", about=first).rank
    show(shop, user, [first] * 5, START + 100)
    assert first in names(shop.recommend(user, n=3)) and first not in names(shop.user(user).items)
    for hour in range(1, 6):
        show(shop, user, [first], START + hour * HOUR)
    assert first not in names(shop.recommend(user))
    assert "shown before" in shop.why(user, about=first).text
    assert shop.recommend(user, fatigue=False)[0].item == first
    assert shop.why("another newcomer", about=first).rank <= for_others + 3

    for witness in range(5):
        show(shop, witness, ["something else"], START + 40 * DAY)
    assert shop.why(user, about=first).rank <= shop.why(user, about=first, fatigue=False).rank + 3


def test_a_touch_ends_the_fatigue(shop):
    first = shop.recommend("tea-1")[0].item
    for hour in range(1, 6):
        show(shop, "tea-1", [first], START + hour * HOUR)
    shop.ingest({"user": "tea-1", "item": first, "type": "click", "time": START + 6 * HOUR})
    assert "shown before" not in shop.why("tea-1", about=first, include_seen=True).text


def test_what_everyone_passes_over_sinks_for_all_allowing_for_its_position(shop):
    listed = shop.recommend("tea-1", n=20, variety=0)
    top, low = listed[0], listed[19]
    for user in range(300):
        show(shop, user, [top.item, low.item], START, listed.list)
    scores = {entry.item: entry.score for entry in shop.recommend("tea-1", n=100, variety=0)}
    assert top.score - scores[top.item] > 2 * (low.score - scores[low.item]) > 0
    assert shop.recommend("tea-1")[0].item != top.item


def test_new_items_get_a_share_of_the_lower_places_until_they_have_had_a_trial(shop):
    shop.put_items(
        {"item": f"new-{at}", "title": f"{colour} teapot", "categories": ["tea"]}
        for at, colour in enumerate(["gold", "silver", "pink"])
    )
    shop.put_placements([{"name": name, "options": {"n": 6, "exploration": 1 / 3}} for name in ("home", "unreported")])

    def new_places(user, placement="home", **options):
        return [
            index
            for index, item in enumerate(names(shop.recommend(user, placement=placement, **options)))
            if "new" in item
        ]

    assert new_places("tea-1") == []
    show(shop, "tea-2", ["anything"], START, shop.recommend(placement="home").list)
    assert new_places("tea-1") == new_places("tea-1") == [4, 5]
    assert new_places("tea-1", "unreported") == new_places("garden-1") == new_places("tea-1", exploration=0) == []
    for user in range(50):
        show(shop, user, ["new-0", "new-1", "new-2"], START)
    assert new_places("tea-1") == []
