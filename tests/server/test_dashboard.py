"""In a real browser."""

import random
import re
import signal
import uuid
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stream_recs import Recommender
from stream_recs.cli.simulation import EXPERIMENT, catalogue, look_at, user_of
from tests.read.test_auto import shop_events
from tests.support.browser import PICTURE
from tests.support.kafka import Broker
from tests.support.logs import rate
from tests.support.processes import Server, wait_until

pytestmark = pytest.mark.slow
expect.set_options(timeout=15_000)

AXE = Path(__file__).parents[2] / ".tools/axe/node_modules/axe-core/axe.min.js"
MARKUP = "<img src=x onerror=alert(1)>"
KEYS = {"api_key": "open-sesame", "events_key": "send", "browser_key": "page"}
VIEWS = {  # and what each shows of the shop, and of an empty store
    "results": ("Click rate", "No events yet"),
    "placements": ("Experiment running", "None yet"),
    "placements?name=home": ("End it and keep personal", "There is no placement of this name"),
    "placements?new=1": ("popular", "No item passes"),
    "catalogue": ("Items 1 to 24", "No items yet"),
    "catalogue?item=jazz/blue-hour": (MARKUP, "No item has this id"),
    "users?user=amy": ("History: 230 items", "No such user"),
    "try": ("popular", "nothing to recommend"),
    "live": ("training examples", "No events yet"),
}


@pytest.fixture(scope="module")
def shop(redis_server):
    """A server with keys, and `recs` for its store."""
    store = {"redis": redis_server.url, "namespace": uuid.uuid4().hex}
    chance = random.Random(0)
    with Recommender.open(**store) as recs, Server(**store, **KEYS) as server:
        recs.put_items(entry | {"attributes": {"price": at}} for at, entry in enumerate(catalogue()))
        recs.put_items(
            [
                {"item": "jazz/late-tram", "title": MARKUP + "long" * 200, "attributes": {MARKUP[1:4]: MARKUP}},
                {"item": "film", "title": "Le Fabuleux Destin d'Amélie"},
                {"item": "camping/tent", "data": {"image": PICTURE}},
            ]
        )
        recs.ingest([*shop_events(), *(rate("amy", f"old-{at}", 4) for at in range(230))])
        recs.put_placements(EXPERIMENT)
        lists = ((person, recs.recommend(user_of(person), placement="home")) for person in range(60))
        recs.ingest([event for person, listed in lists for event in look_at(listed, person, chance)])
        server.recs = recs
        yield server


def unlock(page, key=KEYS["api_key"]):
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")


def opened(page, server, view):
    page.goto(f"{server.url}/#{view}")
    unlock(page)
    return page.locator("#view")


def serious_faults(page):
    if not AXE.exists():
        pytest.skip("needs axe, which `make test-slow` installs with npm")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
    return [(one["id"], one["nodes"][0]["target"]) for one in found if one["impact"] in ("serious", "critical")]


def test_every_view_of_an_empty_store_with_no_key_says_what_to_do(store, page):
    with Server(**store) as server:
        for view, (_, text) in VIEWS.items():
            page.goto(f"{server.url}/#{view}")
            expect(page.locator("#view")).to_contain_text(text)
            assert serious_faults(page) == []
        server.post(rate("amy", "a", 5))
        expect(page.locator(".totals dd").first).to_have_text("1")
    assert all(url.startswith(server.url) for url in page.urls)


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_every_view_of_a_shop_fits_is_accessible_and_keeps_text_as_text(shop, page, width, scheme):
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    expect(opened(page, shop, "results")).to_be_visible()
    for view, (text, _) in VIEWS.items():
        page.goto(f"{shop.url}/#{view}")
        expect(page.locator("#view")).to_contain_text(text)
        assert (page.evaluate("document.documentElement.scrollWidth"), page.locator("img").count()) == (width, 0)
        assert serious_faults(page) == []
    assert all(url.startswith(shop.url) for url in page.urls)


def test_a_wrong_or_limited_key_is_explained_and_the_form_stays(shop, page):
    page.goto(shop.url)
    for key, cause in (("wrông€", "not this server's API key"), ("send", "only send events"), ("page", "only ask")):
        unlock(page, key)
        expect(page.locator("#refusal")).to_contain_text(cause)
        expect(page.locator("#key")).to_be_visible()
    assert serious_faults(page) == []
    unlock(page)
    report = shop.recs.report(placement="home")
    expect(page.locator(".totals dd").first).to_have_text(f"{sum(row.impressions for row in report.variants):,}")
    expect(page.locator(".experiment")).to_contain_text(report.experiment.verdict)


def test_a_placement_is_edited_with_a_preview_and_tried_in_an_experiment(shop, page):
    def saved():
        return {one.name: one for one in shop.recs.placements().placements}.get(MARKUP)

    view = opened(page, shop, "placements?new=1")
    view.get_by_label("Name", exact=True).fill(MARKUP)
    view.get_by_label("Only items where").fill("prise < 3")
    expect(view.locator("form .error").filter(has_text="price")).to_be_visible()
    view.get_by_role("button", name="Save").click()
    expect(view.get_by_role("status")).to_contain_text("Not saved: see the marked field")
    view.get_by_label("Only items where").fill(f"price < 3 and title != '{MARKUP}'")
    view.get_by_role("button", name="Add a pin").click()
    view.get_by_label("Pin the item").fill("jazz/brushwork")
    view.get_by_label("at place").fill("1")
    view.get_by_label("For the user").fill("amy")
    expect(view.locator("#preview li")).to_have_count(3)
    expect(view.locator("#preview li").first).to_contain_text("Brushwork")
    view.get_by_label("Item", exact=True).fill("loaf tin")
    expect(view.locator("#why")).to_contain_text(f"does not pass where: price < 3 and title != '{MARKUP}'")

    view.get_by_role("button", name="Start an experiment").click()
    view.locator("fieldset").last.get_by_label("How many items").fill("2")
    expect(view.locator("#preview li")).to_have_count(5)
    view.get_by_role("button", name="Save").click()
    expect(view).to_contain_text("Too early to tell")
    assert saved().variants["new"].options == {"n": 2}
    view.get_by_label("Variety").first.fill("0.2")
    view.get_by_role("button", name="Save").click()
    wait_until(lambda: page.wait_for_timeout(20) or saved().options.get("variety"))
    expect(view.get_by_role("status")).to_contain_text("Saved.")
    view.get_by_role("button", name="End it and keep new").click()
    expect(view.get_by_role("button", name="Start an experiment")).to_be_visible()
    assert (saved().options["n"], saved().variants) == (2, {})
    assert len(shop.recs.report(placement=MARKUP).past_experiments) == 1
    view.get_by_role("button", name="Delete").click()
    expect(view.get_by_role("heading", name="Placements")).to_be_visible()
    assert (saved(), page.locator("img").count()) == (None, 0)


def test_the_catalogue_has_search_links_and_pictures_by_choice(shop, page):
    view = opened(page, shop, "catalogue")
    view.get_by_label("Search").fill("AMELIE fab")
    expect(view.locator("li")).to_have_count(1)
    view.get_by_role("link", name="Amélie").click()
    expect(page).to_have_url(f"{shop.url}/#catalogue?item=film")
    page.go_back()
    expect(view.get_by_label("Search")).to_have_value("AMELIE fab")
    view.get_by_label("Search").fill("tent")
    expect(view.locator("li").first).to_contain_text("Tent")
    assert PICTURE not in page.urls
    with page.expect_request(PICTURE):
        view.get_by_label("Show pictures").check()


def test_a_long_history_has_pages_and_a_failed_look_up_clears_it(shop, page):
    view = opened(page, shop, "users?user=amy&page=8")
    view.get_by_role("link", name="Next").click()
    expect(view).to_contain_text("226 to 230")
    page.route("**/v1/user?*", lambda route: route.fulfill(status=502, body="<html>Bad Gateway"))
    view.get_by_label("A user's id").fill("ben")
    page.keyboard.press("Enter")
    expect(view).to_contain_text("The server is away")
    expect(view).not_to_contain_text("old-")


def test_a_guest_on_a_phone_changes_and_removes_choices(shop, page):
    page.set_viewport_size({"width": 360, "height": 640})
    view = opened(page, shop, "try")
    view.get_by_label("Search").fill("loaf")
    expect(view.locator("#found li")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    first = view.locator("#listed li").first
    expect(first).to_contain_text("because you viewed Loaf tin")
    expect(first).to_be_in_viewport()
    view.locator("#visit select").select_option("5")
    expect(first).to_contain_text("because you rated Loaf tin")
    page.reload()
    expect(view.locator("#visit li")).to_have_count(1)
    view.locator("#visit select").select_option("")
    expect(view.locator("#listed")).not_to_contain_text("because")
    assert shop.recs.user("guest").items == []


def test_the_api_page_has_examples_and_sends_them_with_the_key(shop, page):
    expect(opened(page, shop, "results")).to_be_visible()
    page.get_by_role("link", name="API").click()
    for name, example in (("get_recommend", "user=amy"), ("post_lists", "trending")):
        call = page.locator(f"#operations-default-{name}")
        call.locator(".opblock-summary-control").click()
        call.get_by_role("button", name="Execute").click()
        expect(call.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
        expect(call.locator(".curl")).to_contain_text(example)
    assert serious_faults(page) == []
    assert all(url.startswith((shop.url, "blob:")) for url in page.urls)


def plotted(page, name):
    return page.evaluate(
        f"import('./dashboard/pulse.js').then(({{ pulse }}) => pulse.points.map((point) => point.{name} ?? null))"
    )


def test_a_server_that_is_away_leaves_a_gap_and_only_users_lists_are_timed(store, page):
    with Server(**store) as server:
        page.goto(f"{server.url}/#live")
        wait_until(lambda: len(plotted(page, "accepted")) > 1)
        assert set(plotted(page, "median")) == {None}
        server.call("POST", "/v1/recommend", {"items": ["a"]})
        wait_until(lambda: any(plotted(page, "median")))

        server.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#away")).to_contain_text(re.compile(r"away since \d+:\d\d.*does not answer"))
        finally:
            server.process.send_signal(signal.SIGCONT)
        wait_until(lambda: plotted(page, "accepted")[-1] == 0)
        assert None in plotted(page, "accepted") and page.locator("#away").is_hidden()
        page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<html>Bad Gateway"))
        expect(page.locator("#away")).to_contain_text("Something else answers in its place, with status 502")


def test_the_lag_plot_shows_what_waits_in_kafka(store, page):
    with Broker() as broker:
        broker.produce("waiting", [rate("amy", at, 3) for at in range(7)])
        with Server(**store, kafka=broker.address, topic="waiting") as server:
            page.goto(f"{server.url}/#live")
            expect(page.locator("figure").filter(has_text="waiting in Kafka").locator(".u-value").last).to_have_text(
                "7"
            )
