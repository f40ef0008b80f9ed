"""The recipes of docs/recipes.md do what they say, on a simulated site."""

import json
import random
import re
from collections import Counter
from pathlib import Path

from stream_recs.api.times import SECOND, now
from tests.support.processes import Server, run

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text()
HOUR = 3600


def catalogue(today):
    for kind, price in (("tent", 100), ("stove", 40), ("lamp", 10)):
        for at in range(12):
            attributes = {"price": price + 6 * at, "brand": ["own", "acme", "zed", "other"][at % 4]}
            attributes["countries"] = ["DE", "FR"] if at % 6 else ["FR"]
            yield {
                "item": f"{kind}-{at}",
                "title": kind,
                "categories": kind,
                "family": f"{kind}{at // 2}",
                "attributes": attributes,
            }
    for at in range(20):
        yield {"item": f"story-{at}", "published": today - 4 * HOUR * at, "attributes": {"section": at % 4}}
        yield {"item": f"track-{at}", "attributes": {"artist": at % 6}}


def test_the_recipes(store, recs):
    today = now() // SECOND
    entries = {entry["item"]: entry for entry in catalogue(today)}
    chance = random.Random(0)
    recs.put_items(entries.values())
    recs.ingest(
        {"user": user, "item": item, "type": "purchase", "time": today - 100 * HOUR}
        for user in range(60)
        for item in chance.sample(list(entries), 20)
    )
    recs.ingest({"user": "amy", "item": item, "type": "play"} for item in ("track-1", "track-2"))
    Path("placements.toml").write_text("\n".join(re.findall(r"```toml placements\n(.*?)```", PAGE, re.S)))
    assert run("placements", "placements.toml", **store).returncode == 0

    lists = []
    with Server(**store) as server:
        for method, path, body in re.findall(r"^    (GET|POST) (\S+) ?(.*)$", PAGE, re.M):
            status, reply = server.call(method, path, json.loads(body) if body else None)
            assert status == 200, reply
            lists.append([entry["item"] for entry in reply["items"]])
    home, bestsellers, product, cart, upsell, front, tracks = lists

    def values(items, name):
        return [entries[item]["attributes"][name] for item in items]

    assert list(map(len, lists)) == [10, 10, 6, 4, 3, 10, 5] and bestsellers != home
    assert all("DE" in own for own in values(home, "countries")) and Counter(values(home, "brand"))["own"] == 3
    assert not {"tent-0", "tent-1"} & set(product)
    assert max(values(cart, "price")) <= 65 and not any(item.startswith("tent") for item in cart)
    assert all(106 < price <= 159 for price in values(upsell, "price"))
    assert front[0] == "story-7" and all(entries[item]["published"] >= today - 48 * HOUR for item in front)
    assert sorted(values(tracks, "artist")) == [0, 2, 3, 4, 5] and "track-2" not in tracks
