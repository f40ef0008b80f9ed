"""The example shop in a real browser, from another origin than the server's; and the same module under Node."""

import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stream_recs import mint_token
from tests.support.logs import rate
from tests.support.processes import Server, environment, free_port, wait_until

SHOP = Path(__file__).parents[2] / "examples/shop/shop.py"
KEYS = {"api_key": "all", "token_secret": "a secret of at least thirty-two characters"}


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.mark.slow
def test_scrolling_clicking_and_buying_reach_the_report(store, recs, page):
    port = free_port()
    with Server(**store, **KEYS, allowed_origins=f"http://localhost:{port}") as server:
        variables = environment(**KEYS) | {"RECS_URL": server.url, "PORT": str(port)}
        with subprocess.Popen([sys.executable, SHOP], env=variables, stderr=subprocess.DEVNULL) as shop:
            try:
                wait_until(lambda: is_listening(port))
                browse(page, f"http://localhost:{port}", recs)
            finally:
                shop.terminate()


def browse(page, url, recs):
    def counted(measure):
        return getattr(recs.report("home").variants[0], measure)

    page.goto(url)
    links = page.locator("#list a")
    expect(links).to_have_count(10)
    assert wait_until(lambda: counted("impressions")) < 6
    for link in links.all():
        link.scroll_into_view_if_needed()
        page.wait_for_timeout(100)
    wait_until(lambda: counted("impressions") == 10)

    title, _, price = links.last.inner_text().rpartition(" ")
    links.last.click()
    page.get_by_role("button", name="Buy").click()
    expect(page.locator("body")).to_contain_text("Thank you.")
    wait_until(lambda: counted("revenue") == float(price))
    assert (counted("users"), counted("clicks"), counted("purchases")) == (1, 1, 1)
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0

    (cookie,) = page.context.cookies()
    page.goto("about:blank")  # the time on the page is sent as it closes
    (entry,) = wait_until(
        lambda: [one for one in recs.user(f"guest-{cookie['value']}").items if "longest_stay" in one.evidence]
    )
    assert entry.item == title


def test_the_module_works_under_node(store, recs):
    if not shutil.which("node"):
        pytest.skip("needs node on PATH")
    recs.ingest(rate("ben", item, 5) for item in "abc")
    with Server(**store, **KEYS) as server:
        Path("client.mjs").write_bytes(server.request("GET", "/client.js")[1])
        program = f"""
import {{ Client }} from "./client.mjs";
const recs = new Client({{ url: "{server.url}", key: async () => "{mint_token(KEYS["token_secret"], "amy")}" }});
recs.track({{ type: "view", item: "a" }});
recs.track({{ type: "view", item: "b", page: JSON.parse("[".repeat(70) + "]".repeat(70)) }});
await recs.flush();
const lists = await recs.lists([{{ n: 1 }}, {{}}]);
const away = new Client({{ url: "http://127.0.0.1:{free_port()}", onError() {{}} }});
lists.push(await away.similar("a", {{ fallback: ["a", "y", "z"], exclude: "y" }}));
console.log(lists.map((list) => list.items.map((entry) => entry.item)).join(" "));
recs.track({{ type: "like", item: "c" }});
"""
        done = subprocess.run(
            ["node", "--input-type=module", "-e", program], capture_output=True, text=True, timeout=30
        )
    assert (done.stdout, len(recs.user("amy").items)) == ("b c z\n", 2), done.stderr
