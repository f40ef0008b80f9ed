import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.logs import rate, simulated, without_ids
from tests.support.processes import RedisServer, Server, wait_until
from tests.support.reference import Reference

GOOD = json.dumps(rate("amy", "x", 3)).encode()


@pytest.fixture(scope="module")
def server(redis_server):
    with Server(redis=redis_server.url, namespace=uuid.uuid4().hex) as running:
        yield running
    assert running.log == ""


def test_from_an_empty_store_to_answers_on_every_server(store):
    with Server(**store) as first, Server(**store) as second:
        assert without_ids(second.get("/v1/recommend", user="b/{e}%n")[1]) == {"strategy": "auto", "items": []}
        assert second.get("/v1/predict", user="amy", item=1)[1] == {
            "rating": None,
            "raw": None,
            "support": 0,
            "strategy": None,
        }
        assert second.get("/v1/user", user="amy")[1] == {"items": []}
        assert second.get("/v1/pair", item=1, other=2)[1]["deviation"] is None

        receipt = first.post([rate("amy", 1, 3), rate("amy", 2, 5), rate("b/{e}%n", 1, 4)])
        assert receipt == (200, {"accepted": 3, "duplicates": 0, "ignored": 0, "rejected": []})
        listed = second.get("/v1/recommend", user="b/{e}%n", strategy="slope-one")[1]
        assert without_ids(listed) == {"strategy": "slope-one", "items": [{"item": "2", "score": 6}]}
        assert second.get("/v1/predict", user="b/{e}%n", item=2)[1] == {
            "rating": 5,
            "raw": 6,
            "support": 1,
            "strategy": "slope-one",
        }
        assert second.get("/v1/pair", item=2, other=1)[1].items() >= {"count": 1, "sum": 2, "deviation": 2}.items()
        assert second.get("/v1/recommend", strategy="popular", exclude=[1, 2])[1]["items"] == []
        assert second.get("/v1/stats")[1].items() >= {"events": 3, "users": 2, "items": 2}.items()


@pytest.mark.parametrize(
    ("body", "status", "accepted", "rejected"),
    [
        (GOOD, 200, 1, []),
        (b"[]", 200, 0, []),
        (b"", 200, 0, []),
        (b"\xef\xbb\xbf" + GOOD.replace(b",", b",\n"), 200, 1, []),
        (b"[%s, 7, %s]" % (GOOD, GOOD.replace(b"3", b"NaN")), 200, 1, [1, 2]),
        (b"%s\r\n\n{oops\n%s\n" % (GOOD, GOOD), 200, 2, [1]),
        (b"[{}, null]", 422, 0, [0, 1]),
    ],
)
def test_bodies(server, body, status, accepted, rejected):
    answer, receipt = server.post(body)
    assert (answer, receipt["accepted"], [one["index"] for one in receipt["rejected"]]) == (status, accepted, rejected)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        pytest.param(GOOD[:-1], 400, "not valid JSON", id="cut"),
        pytest.param(b"[\n%s\n" % GOOD, 400, "not valid JSON", id="cut array"),
        pytest.param(b'{"user": "\xff"}', 400, "not UTF-8", id="encoding"),
        pytest.param(b"42", 400, "expected a JSON object", id="number"),
        pytest.param(b"[" * 1_000_000, 400, "nested too deeply", id="deep"),
        pytest.param(b'{"user": %s}' % (b"9" * 100_000), 400, "thousands of digits", id="digits"),
        pytest.param(b"{}\n" * 100_001, 413, "more than 100,000 events", id="many"),
    ],
)
def test_bad_bodies(server, body, status, cause):
    answer, reply = server.post(body)
    assert answer == status
    assert cause in reply["error"]


def test_a_huge_body_is_refused_unread(server):
    assert server.post(b"", {"Content-Length": str(1 << 30)})[0] == 413


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/recommend?user=amy&n=many", 400, "n: "),
        ("/v1/recommend?user=amy&n=1000000", 400, "n: "),
        ("/v1/recommend?user=amy&user=ben", 400, "user: is given more than once"),
        ("/v1/recommend?user=", 400, "user: is empty"),
        ("/v1/recommend?user=%ff", 400, "UTF-8"),
        ("/v1/predict?user=amy", 400, "item: is missing"),
        ("/v1/predict?user=amy&item=x&strategy=popular", 400, "strategy: "),
        ("/v1/events", 405, "Method"),
        ("/v2", 404, "Not Found"),
    ],
)
def test_bad_queries(server, path, status, cause):
    answer, reply = server.call("GET", path)
    assert answer == status
    assert cause in reply["error"]


def test_each_of_many_callers_gets_its_own_receipt(store, recs):
    log = simulated(400)
    with Server(**store) as server, ThreadPoolExecutor(16) as pool:
        receipts = pool.map(server.post, [[{}] * (at % 3) + [event] for at, event in enumerate(log)])
        assert [(one["accepted"], len(one["rejected"])) for _, one in receipts] == [(1, at % 3) for at in range(400)]
    Reference(log).assert_matches(recs)


def test_without_redis_it_says_what_to_send_again_and_recovers(tmp_path):
    with RedisServer(tmp_path, password="hunter2") as redis:
        redis.kill()
        with Server(redis=redis.url) as server:
            status, receipt = server.post([rate("amy", "a", 3), rate("amy", "b", 3)])
            assert (status, receipt["retry"]) == (503, [0, 1])
            assert "unreachable" in receipt["error"]
            assert [server.get(path)[0] for path in ("/healthz", "/readyz", "/v1/recommend")] == [200, 503, 503]
            redis.start()
            wait_until(lambda: server.get("/readyz")[0] == 200)
            assert server.post(rate("amy", "a", 3))[0] == 200
        assert "hunter2" not in receipt["error"] + server.log


def test_every_call_is_documented(server):
    document = server.get("/openapi.json")[1]
    assert {"/v1/events", "/v1/recommend", "/v1/predict", "/v1/pair", "/v1/user", "/v1/stats"} <= set(document["paths"])
    assert "seen_within" in [one["name"] for one in document["paths"]["/v1/recommend"]["get"]["parameters"]]
