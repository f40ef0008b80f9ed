"""One caller does not hold up the others. These tests check the order of replies, and no times."""

import json
import os
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from select import select

import psutil
import pytest

from stream_recs import InputError, Recommender
from stream_recs.api.options import read_query
from stream_recs.api.queries import ListQuery
from stream_recs.server.limits import check_browser_query
from stream_recs.store.views.shard_view import ShardView
from tests.support.logs import rate
from tests.support.processes import Server, is_running, wait_until

KEYS = {"api_key": "all", "events_key": "send", "browser_key": "page"}
API, EVENTS, BROWSER = ({"Authorization": f"Bearer {key}"} for key in KEYS.values())
ITEMS = 600
LOG = [rate(user, (user * 7 + step) % ITEMS, 1 + user * step % 5) for user in range(100) for step in range(80)]


def visit(length):
    return [{"item": at % ITEMS, "type": "click"} for at in range(length)]


@pytest.fixture(scope="module")
def filled(redis_server):
    store = {"redis": redis_server.url, "namespace": uuid.uuid4().hex}
    with Recommender.open(**store) as recs:
        recs.ingest(LOG)
    return store


@pytest.fixture(scope="module")
def server(filled):
    with Server(**filled, **KEYS) as running:
        yield running
    assert all("too many queries are waiting" in line for line in running.log.splitlines())  # as on a busy machine


def sent(server, method, path, body=None, headers=API):
    """A connection whose request is on its way."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, body and json.dumps(body).encode(), headers)
    return connection


def answered(connections):
    return len(select([one.sock for one in connections], [], [], 0)[0])


COSTLY = {
    "a huge list": ("POST", "/v1/recommend", {"events": visit(1000), "n": 10_000, "explain": True}),
    "many candidates": ("POST", "/v1/recommend", {"user": 1, "candidates": list(range(10_000))}),
    "a large body": ("POST", "/v1/recommend", {"events": [{"item": 1, "type": "click", "page": "x" * 100_000}]}),
    "item-item": ("GET", "/v1/recommend?user=1&strategy=item-item", None),
    "user-user": ("GET", "/v1/recommend?user=1&strategy=user-user", None),
    "a prediction": ("GET", "/v1/predict?user=1&item=3&strategy=user-user", None),
    "similar": ("GET", "/v1/similar?item=1&by=adjusted-cosine", None),
    "an export": ("GET", "/v1/export?user=1", None),
    "a huge profile": ("GET", "/v1/recommend?user=crawler", None),
    "a catalogue": ("PUT", "/v1/items", [{"item": item, "title": "x" * 200} for item in range(ITEMS)]),
}


@pytest.mark.slow
def test_lists_go_on_while_costly_calls_stand_still(store, recs):
    recs.ingest([*LOG, *({"user": "crawler", "item": f"page-{at}", "type": "click"} for at in range(50_001))])
    with Server(**store, **KEYS) as server, ExitStack() as stack:
        assert server.get("/v1/neighbours", API, user=1)[0] == 200
        (pid,) = (pid for pid in server.children() if "costly" in psutil.Process(pid).cmdline()[-1])
        os.kill(pid, signal.SIGSTOP)
        try:
            waiting = [stack.enter_context(closing(sent(server, *call))) for call in COSTLY.values()]
            for _ in range(20):
                assert len(server.get("/v1/recommend", API, user=1, explain=True)[1]["items"]) == 10
            assert server.get("/readyz")[0] == 200
            assert answered(waiting) == 0
        finally:
            os.kill(pid, signal.SIGCONT)
        assert [one.getresponse().status for one in waiting] == [200] * len(COSTLY)

        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not is_running(pid))
        assert server.get("/v1/neighbours", API, user=1)[0] == 200
        children = server.children()
    assert children and not any(map(is_running, children))


@pytest.mark.parametrize(
    ("body", "key"),
    [
        pytest.param({"user": 2, "n": 500, "explain": True}, API, id="long lists"),
        pytest.param({"events": visit(200), "n": 100, "explain": True}, BROWSER, id="long visits"),
        pytest.param({"user": 2, "strategy": "slope-one", "explain": True}, API, id="one user"),
    ],
)
def test_an_ordinary_list_passes_a_queue_of_others(server, redis_server, body, key):
    with ExitStack() as stack:
        redis_server.client.client_pause(1000)  # so that the queue forms
        waiting = [stack.enter_context(closing(sent(server, "POST", "/v1/recommend", body, key))) for _ in range(100)]
        assert server.get("/v1/recommend", API, user=1)[0] == 200
        assert answered(waiting) < 50
        assert {one.getresponse().status for one in waiting} <= {200, 503}


def test_a_health_check_passes_a_queue_of_ordinary_lists(server, redis_server):
    with ExitStack() as stack:
        redis_server.client.client_pause(1000)
        paths = [f"/v1/recommend?user={user}&explain=true" for user in range(200)]
        waiting = [stack.enter_context(closing(sent(server, "GET", path))) for path in paths]
        assert server.get("/readyz")[0] == 200
        assert answered(waiting) < 100


def test_a_large_catalogue_is_stored_whole_and_leaves_the_next_list_nothing_to_read(store, redis_server):
    entries = [{"item": item, "title": f"Title {item}", "categories": [item % 1000]} for item in range(2500)]
    with Server(**store) as server:
        redis_server.client.config_resetstat()
        status, receipt = server.call("PUT", "/v1/items", [*entries, {}])
        assert (status, receipt["accepted"], receipt["rejected"][0]["index"]) == (200, 2500, 2500)
        assert "cmdstat_zrangebyscore" in redis_server.client.info("commandstats")  # which reads the catalogue
        redis_server.client.config_resetstat()
        listed = server.get("/v1/recommend", category=499)[1]["items"]
        assert [entry["title"] for entry in listed] == ["Title 1499", "Title 2499", "Title 499"]
        assert "cmdstat_zrangebyscore" not in redis_server.client.info("commandstats")


def test_explanations_read_rows_in_batches(filled, monkeypatch):
    reads = []
    each_row = ShardView.each_row
    monkeypatch.setattr(ShardView, "each_row", lambda *given, **more: reads.append(1) or each_row(*given, **more))
    with Recommender.open(**filled) as recs:
        listed = recs.recommend(1, strategy="slope-one", n=150, explain=True)
        assert len(listed.items) == 150
        assert 0 < len(reads) < 10
        for offset in (0, 127, 128, 149):
            assert recs.recommend(1, strategy="slope-one", n=1, offset=offset, explain=True).items == [
                listed.items[offset]
            ]


@pytest.mark.parametrize(
    ("option", "most", "too_much"),
    [
        ("n", 100, 101),
        ("offset", 1000, "1001"),
        ("events", visit(200), visit(201)),
        ("items", list(range(200)), list(range(201))),
        ("candidates", list(range(500)), list(range(501))),
        ("exclude", list(range(500)), list(range(501))),
        ("seen_types", ["click"] * 50, ["click"] * 51),
        ("strategy", "slope-one", "item-item"),
        ("strategy", "trending", "user-user"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_limits_of_the_browser_key(server, option, most, too_much):
    def ask(value, key):
        return server.call("POST", "/v1/recommend", {"items": [1], option: value}, key)

    assert ask(most, BROWSER)[0] == 200
    status, reply = ask(too_much, BROWSER)
    assert status == 400
    assert reply["error"].startswith(f"{option}: ") and "browser key" in reply["error"]
    assert ask(too_much, API)[0] == 200


def test_the_limits_hold_in_an_address_and_for_a_body(server):
    assert server.get("/v1/recommend", BROWSER, n=101)[0] == 400
    assert server.get("/v1/similar", BROWSER, item=1, exclude=list(range(501)))[0] == 400
    assert server.get("/v1/similar", BROWSER, item=1, by="also-viewed")[0] == 200
    assert server.call("POST", "/v1/recommend", b"{}".ljust(65 << 10), BROWSER)[0] == 413
    assert server.post(b"[]".ljust(6 << 20), EVENTS)[0] == 413


def test_the_events_key_sends_no_more_than_its_limit(store):
    events = [rate(at % 2000, f"{at % 50:0256}", 3) | {"id": f"{at:0256}"} for at in range(5001)]
    with Server(**store, **KEYS) as server:
        status, reply = server.post(events, EVENTS)
        assert status == 413 and "5,000" in reply["error"]
        assert server.get("/v1/stats", API)[1]["events"] == 0
        assert server.post(events[:5000], EVENTS)[1]["accepted"] == 5000
        assert server.post(events, API)[1]["duplicates"] == 5000


def test_errors_come_back_from_the_process_of_costly_calls(server):
    padding = b" " * 100_000
    calls = [
        ("POST", "/v1/recommend", b'{"n": 0}' + padding, API),
        ("PUT", "/v1/items", b"[1," + padding, API),
        ("PUT", "/v1/items", b"[{}]" + padding, API),
    ]
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda call: server.call(*call), calls))
    assert [(status, reply["error"].partition(":")[0]) for status, reply in replies] == [
        (400, "n"),
        (400, "body"),
        (422, "item"),
    ]


def test_the_browser_key_has_a_limit_of_neighbours_where_the_default_strategy_uses_them():
    defaults = {"strategy": "item-item"}
    check_browser_query(read_query(ListQuery, {"k": 100}, defaults))
    with pytest.raises(InputError, match="k: the browser key allows at most 100"):
        check_browser_query(read_query(ListQuery, {"k": 101}, defaults))
