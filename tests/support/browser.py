"""Fixtures for a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

PICTURE = "http://pictures.invalid/tent.png"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    faults, page.urls = [], []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: page.urls.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
    page.route(PICTURE, lambda route: route.fulfill(status=404))
    yield page
    page.close()
    assert faults == []
