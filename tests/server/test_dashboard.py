"""In a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_recs.cli.simulation import catalogue
from tests.read.test_auto import shop_events
from tests.support.logs import rate
from tests.support.processes import Server

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        faults, page.urls = [], []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: page.urls.append(request.url))
        yield page
        assert faults == []


def test_an_empty_store_says_what_to_do_and_nothing_comes_from_elsewhere(store, page):
    with Server(**store) as server:
        page.goto(server.url)
        expect(page.locator("#empty")).to_contain_text("No events yet")
        server.post(rate("amy", "a", 5))
        expect(page.locator("#figures dd").first).to_have_text("1")
        expect(page.locator("#trending")).to_contain_text("a")
        page.get_by_role("link", name="API").click()
        expect(page.get_by_role("heading", name="POST /v1/merge")).to_be_visible()
        assert page.urls and all(url.startswith(server.url) for url in page.urls)


def test_with_a_key_a_user_and_a_guests_changing_list(store, recs, page):
    recs.put_items([*catalogue(), {"item": "jazz/late-tram", "title": MARKUP}])
    recs.ingest([*shop_events(), rate(MARKUP, "jazz/blue-hour", 5)])
    with Server(**store, api_key="open-sesame") as server:
        page.goto(server.url)
        for key, shown in (("wrong", "#trouble"), ("open-sesame", "#weights i >> nth=0")):
            page.locator("#key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator(shown)).to_be_visible()

        page.get_by_role("link", name="Explore").click()
        page.locator("#user").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator("#user-view .card").first).to_contain_text("rate, value 5")
        expect(page.locator("#user-view .card").nth(1)).to_contain_text("because you rated Blue hour")
        page.locator("#user-view").get_by_role("button", name="Blue hour").click()
        expect(page.locator("#item-view")).to_contain_text(MARKUP)

        page.get_by_role("link", name="Try it").click()
        page.locator("#search").fill("loaf")
        expect(page.locator("#found li")).to_have_count(1)
        page.get_by_label("Rate 5").click()
        expect(page.locator("#guest-list li").first).to_contain_text("because you rated Loaf tin")
        assert (page.locator("img").count(), recs.user("guest").items) == (0, [])
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
